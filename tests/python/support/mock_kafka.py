"""librdkafka's mock broker through its C interface, which alone can make it answer with errors."""

import ctypes
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from confluent_kafka import cimpl

from worker_support import PARTITIONS, new_settings

# The protocol's numbers for requests.
REQUESTS = {
    **{"Produce": 0, "Fetch": 1, "ListOffsets": 2, "OffsetCommit": 8, "OffsetFetch": 9, "FindCoordinator": 10},
    **{"JoinGroup": 11, "InitProducerId": 22, "AddPartitionsToTxn": 24, "EndTxn": 26},
}  # fmt: skip
_LIBRARY = ctypes.CDLL(cimpl.__file__)


def _call(name, *arguments):
    function = getattr(_LIBRARY, f"rd_kafka_{name}")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


class MockKafka:
    def __init__(self, cluster):
        self._cluster = cluster
        self.address = c_char_p(_call("mock_cluster_bootstraps", cluster).value).value.decode()
        _call("mock_group_initial_rebalance_delay_ms", cluster, 0)

    def settings(self, **changed):
        """With new topics, and a session that no stall outlasts: the mock would not fence what is sent again."""
        settings = new_settings(
            self.address, **{"kafka": {"session.timeout.ms": "120000", "fetch.wait.max.ms": "200"}} | changed
        )
        for topic in (settings.topic, *settings.outputs):
            _call("mock_topic_create", self._cluster, topic.encode(), PARTITIONS, 1)
        return settings

    def fail(self, request, *codes):
        """The next requests of a kind are answered with these."""
        given = c_size_t(len(codes)), (c_int * len(codes))(*codes)
        _call("mock_push_request_errors_array", self._cluster, REQUESTS[request], *given)

    @contextmanager
    def away(self):
        _call("mock_broker_set_down", self._cluster, 1)
        try:
            yield
        finally:
            _call("mock_broker_set_up", self._cluster, 1)

    def fail_topic(self, topic, code):
        """Until it is called with 0."""
        _call("mock_topic_set_error", self._cluster, topic.encode(), code)


@contextmanager
def mock_kafka():
    properties = _call("conf_new")
    _call("conf_set", properties, b"log_level", b"0", None, c_size_t(0))
    owner = _call("new", 0, properties, None, c_size_t(0))
    cluster = _call("mock_cluster_new", owner, 1)
    try:
        yield MockKafka(cluster)
    finally:
        _call("mock_cluster_destroy", cluster)
        _call("destroy", owner)
