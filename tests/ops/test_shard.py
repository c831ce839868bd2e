"""Each op's sample calls, split over two ranks in a way that its factors allow, and held to Paddle.

Odd sizes make many shards uneven. Composites have no rules of their own, so each gets one call.
XPIR_SWEEP=1 tries every call in every way, with static and with dynamic sizes.
"""

import os
import zlib
from itertools import count

from tests.ops.samples import each_sample, labelled
from tests.sharding.plans import Plans
from xpir.ops.definition import Rules, definition_of

SWEEP = "XPIR_SWEEP" in os.environ
FIRST_CALLS = {sample.name: sample for sample in reversed(labelled().values())}
MOST_SPLIT = 8  # primitives of one long composite


def is_chosen(sample):
    return SWEEP or FIRST_CALLS[sample.name] is sample or isinstance(definition_of(sample.name), Rules)


def chooser(way, choices):
    """The first option of a node is to replicate."""
    numbers, first = count(), way % max(choices - MOST_SPLIT, 1)

    def choose(options):
        is_split = len(options) > 1 and first <= next(numbers) < first + MOST_SPLIT
        return options[1 + way % (len(options) - 1)] if is_split else options[0]

    return choose


@each_sample("shard", is_chosen)
def test_shard(sample, request):
    seed = zlib.crc32(request.node.name.encode())
    for dynamic in (False, True) if SWEEP else [seed % 4 == 0]:
        plans = Plans(sample.program(dynamic).module, "ranks=2", sample.inputs)
        ways = [len(node.options[0]) - 1 for node in plans.graph.nodes if len(node.options[0]) > 1]
        for way in range(seed, seed + (max(ways, default=1) if SWEEP else 1)):
            sample.assert_matches(plans.run(chooser(way, len(ways))))
