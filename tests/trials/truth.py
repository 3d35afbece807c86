"""Whether a deploy has worked, as a client finds out. It reads no status, only the answers of the Services."""

import time
from dataclasses import dataclass

_SECONDS_BETWEEN_REQUESTS = 0.5
_SECONDS_OF_GOOD_ANSWERS = 12
_FEWEST_FAILURES = 2  # In a row. One may be only the load on the machine.


@dataclass(frozen=True)
class Answer:
    version: int
    pod: str
    began: int

    @property
    def run(self):
        return self.pod, self.began


class Client:
    """It asks through the API server's proxy, which picks one of a Service's ready endpoints."""

    def __init__(self, api, namespace):
        self._api = api
        self._path = f"/api/v1/namespaces/{namespace}"

    def ask(self, service):
        status, body = self._api.request("GET", f"{self._path}/services/{service}:80/proxy/")
        words = body.decode().split()
        return Answer(int(words[0]), words[1], int(words[2])) if status == 200 and len(words) == 3 else None

    def is_served(self, server, version, until, *, lasting=True, without=(), not_before=0):
        """The runs that answer, once all replicas give that version and nothing else has answered for a while.

        They must have begun by `until`. With `lasting`, each must have outlived what its probes could do to it.
        """
        runs, since, failures = set(), time.time(), 0
        seconds_at_risk = server.seconds_at_risk if lasting else 0
        while time.time() < until or (len(runs) == server.replicas and since < until):
            answer = self.ask(server.name)
            failures = 0 if answer else failures + 1
            is_wrong = answer and (answer.version != version or answer.run in without or answer.began < not_before)
            if answer and not is_wrong:
                runs.add(answer.run)
            if is_wrong or failures >= _FEWEST_FAILURES or len(runs) > server.replicas:
                runs, since = set(), time.time()
            has_lasted = time.time() - since >= (_SECONDS_OF_GOOD_ANSWERS if lasting else 0)
            youngest = max((began for _, began in runs), default=time.time())
            if answer and len(runs) == server.replicas and has_lasted and time.time() - youngest >= seconds_at_risk:
                return runs
            time.sleep(_SECONDS_BETWEEN_REQUESTS)
        return set()

    def is_served_afresh(self, server, version, runs, until):
        """By a pod that takes the place of one of those that have answered."""
        gone = min(runs)
        self._api("DELETE", f"{self._path}/pods/{gone[0]}?gracePeriodSeconds=1")
        return bool(self.is_served(server, version, until, lasting=False, without={gone}))

    def is_served_by_new_pods(self, server, version, until):
        """By pods that take the place of all that there are."""
        now = int(time.time())
        self._api("DELETE", f"{self._path}/pods?labelSelector=app%3D{server.name}&gracePeriodSeconds=1")
        return bool(self.is_served(server, version, until, lasting=False, not_before=now))
