"""Shells and debug containers on the real cluster, through a pseudo-terminal."""

import hashlib
import re

from tests.e2e.test_forward import get

RESTRICTED = {
    "runAsUser": 1000,
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
SERVE = "echo hi > /tmp/index.html; httpd -f -p 80 -h /tmp"


def test_a_shell_is_a_whole_terminal_while_the_dashboard_goes_on(kube):
    kube.apply(kube.pod("web", [kube.container(SERVE, ports=[{"containerPort": 80}])]))
    kube.await_pod("web")
    terminal = kube.dashboard()
    terminal.shows("● live", "Running")
    terminal.press("F:80\r")
    port = terminal.until(lambda screen: re.search(r":(\d+) → web", screen))[1]
    terminal.press("s")
    terminal.shows(f"namespace {kube.namespace} · pod web · container app", "/ # ")
    terminal.press("""echo "is $TERM"; stty size; sh -c 'echo slee""ping; exec sleep 999'\r""")
    terminal.shows("is xterm-256color", "45 160", "sleeping")
    terminal.press("\x03")
    terminal.until(lambda screen: screen.count("/ # ") == 2)
    assert get(port) == b"hi\n"

    paste = "".join(f"{number}\n" for number in range(30_000))
    terminal.press('stty -echo; echo read""ing; md5sum; stty echo\r')
    terminal.shows("reading")
    terminal.press(paste + "\x04")
    terminal.shows(hashlib.md5(paste.encode()).hexdigest())

    terminal.resize(150, 40)
    terminal.press('until stty size | grep "40 15[0]"; do sleep 1; done; echo mean""while > /proc/1/fd/1\r')
    terminal.shows("40 150")
    terminal.press("printf '#!/bin/sh\\necho this is $0; exec sh' > /bin/bash; chmod +x /bin/bash; exit\rqq")
    terminal.shows("● live", "shell in container app", "meanwhile")

    terminal.press("s")
    terminal.shows("this is /bin/bash", "/ # ")
    kube.kubectl("delete", "pod", "web", "--wait=false")
    terminal.shows("Pod/web has been deleted. Press enter")
    terminal.press("\r")
    terminal.shows("shell ended")
    terminal.press("q")
    assert (terminal.exit_code(), terminal.settings) == (0, terminal.settings_before)


def test_a_container_with_no_shell_is_debugged_under_the_restricted_level(kube):
    kube.kubectl("label", "namespace", kube.namespace, "pod-security.kubernetes.io/enforce=restricted")
    no_shell = {"command": ["/bin/sleep", "999"], "env": [{"name": "PATH", "value": "/nothing"}]}
    kube.apply(kube.pod("bare", [kube.container("", securityContext=RESTRICTED) | no_shell]))
    kube.await_pod("bare")
    terminal = kube.dashboard()
    terminal.shows("● live", "Running")

    def debug_with(image):
        terminal.press("s")
        terminal.shows("app has no shell")
        terminal.press(f"{image}\r")
        terminal.shows("as user 1000", "only with no privileges", "y to debug")
        terminal.press("y")

    debug_with("No/Such/Image")
    terminal.shows("cannot start: InvalidImageName")
    debug_with(kube.cluster.image)
    terminal.shows("pod bare · container debugger-", "$ ")
    terminal.press("ps; stty size\r")
    terminal.shows("/bin/sleep 999", "45 160")
    terminal.press("exit\r")
    terminal.shows("● live", "shell in container debugger-")
    assert len(kube.get("pod", "bare")["spec"]["ephemeralContainers"]) == 2
