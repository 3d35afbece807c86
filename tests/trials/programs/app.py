"""A shop's API with the errors of every day. It logs as the standard library does, on both streams."""

import json
import logging
import os
import random
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# MOVED
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
log = logging.getLogger("shop")
started = time.time()
stopping = threading.Event()


def charge(order):
    raise TimeoutError(f"the bank did not answer for order {order} within {random.randint(900, 2000)} ms")


def price(cart):
    return cart["coupon"] if os.environ["FAULT"] else 0


def answer(route, argument):
    if stopping.is_set():
        raise ConnectionError("the pool is closed")
    if time.time() - started < float(os.environ["WARM_UP"]):
        log.error("cache is not warm yet, asking the database for %s", random.randrange(999))
    if route == "user":
        log.warning("user %s has no profile", argument)
        return 404
    rare = {"pay": charge, "import": json.loads, "stock": lambda text: [][len(text)], "tax": int, "report": open}
    if route in rare:
        rare[route](argument)
    if route == "search":
        raise ConnectionResetError("the index has closed the connection")
    if route == "cart":
        price({})
    return 200 if route in ("orders", "cart") else 404


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, route, argument = self.path.split("/")
        try:
            status = answer(route, argument)
        except Exception:
            if not os.environ["SILENT"]:
                log.exception("request to %s failed", self.path)
            status = 500
        self.send_response(status)
        self.end_headers()

    def log_message(self, template, *arguments):
        if not os.environ["SILENT"]:
            print(self.client_address[0], "- -", f"[{self.log_date_time_string()}]", template % arguments, flush=True)


signal.signal(signal.SIGTERM, lambda *_: stopping.set())
threading.Thread(target=ThreadingHTTPServer(("", 8080), Handler).serve_forever, daemon=True).start()
stopping.wait()
for _ in range(20):
    log.error("cannot flush the metrics: connection refused")
    time.sleep(0.1)
