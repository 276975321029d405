from tests.queues.servers import own_temporal, queue, start_worker, temporal

__all__ = ["own_temporal", "queue", "start_worker", "temporal"]
