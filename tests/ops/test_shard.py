"""Each op's sample calls, split over two ranks in a way that its factors allow, and held to Paddle.

Odd sizes make many shards uneven. XPIR_SWEEP=1 tries every way, with static and with dynamic sizes.
"""

import os
import zlib

from tests.ops.samples import each_sample
from tests.sharding.plans import Plans

SWEEP = "XPIR_SWEEP" in os.environ


@each_sample("shard")
def test_shard(sample, request):
    seed = zlib.crc32(request.node.name.encode())
    for dynamic in (False, True) if SWEEP else [seed % 3 == 0]:
        plans = Plans(sample.program(dynamic).module, "ranks=2", sample.inputs)
        ways = max((len(node.options[0]) - 1 for node in plans.graph.nodes), default=0)
        for way in range(max(ways, 1)) if SWEEP else [seed]:
            # The first option is to replicate.
            sample.assert_matches(
                plans.run(lambda options, way=way: options[-1 - way % max(len(options) - 1, 1)])
            )
