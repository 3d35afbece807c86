# This workflow is checked with actionlint, and has not run yet.
# It needs a trusted publisher on PyPI for this repository, this file and the environment "pypi".
name: publish
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/test.yml
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx run build
      - name: Check that the tag, the package and the changelog name one version
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$(pipx run --spec dist/kdtui-*.whl kdtui --version)" = "kdtui $version"
          grep --fixed-strings --line-regexp "## $version" CHANGELOG.md
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
  publish:
    needs: [test, build]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
