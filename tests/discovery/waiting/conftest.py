from tests.discovery.neighbours.conftest import deploy, said, service
from tests.discovery.verdicts.conftest import begin_wait, judge, wait

__all__ = ["begin_wait", "deploy", "judge", "said", "service", "wait"]
