"""Networks written in Paddle. Only the oracle's process imports this file."""

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional
from paddle.vision import models, ops

WIDTH, HEADS, WORDS = 16, 4, 50


class Translator(nn.Transformer):
    def forward(self, source, target):
        mask = self.generate_square_subsequent_mask(paddle.shape(target)[1])
        return super().forward(source, target, tgt_mask=mask)


class WithLengths(nn.Layer):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths):
        return self.layer(x, sequence_length=lengths)


class Bert(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH, padding_idx=0), nn.Embedding(32, WIDTH)
        self.norm, self.drop, self.pool = nn.LayerNorm(WIDTH), nn.Dropout(0.1), nn.Linear(WIDTH, WIDTH)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(WIDTH, HEADS, 32, activation="gelu"), 2
        )

    def forward(self, ids):
        ones = paddle.ones_like(ids)
        mask = paddle.unsqueeze((ids == 0).astype("float32") * -1e4, [1, 2])
        x = self.encoder(self.drop(self.norm(self.words(ids) + self.places(ones.cumsum(-1) - ones))), mask)
        return x, paddle.tanh(self.pool(x[:, 0]))


class Llama(nn.Layer):
    """One block, with rotary positions, grouped queries and a cache of keys and values."""

    def __init__(self):
        super().__init__()
        sizes = (WIDTH, WIDTH), (WIDTH, WIDTH), (WIDTH, WIDTH), (WIDTH, 64), (32, WIDTH)
        self.query, self.memory, self.mix, self.up, self.down = (
            nn.Linear(*x, bias_attr=False) for x in sizes
        )
        self.words = nn.Embedding(WORDS, WIDTH)
        self.gain = self.create_parameter([WIDTH], default_initializer=nn.initializer.Uniform(0.5, 1.5))

    def norm(self, x):
        return x * paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.gain

    def rotated(self, x, places):
        speeds = 1 / 100 ** (paddle.arange(0, 4, 2, "float32") / 4)
        angles = paddle.einsum("i,j->ij", places.astype("float32"), speeds).tile([1, 2])[None, :, None]
        return x * angles.cos() + paddle.concat([-x[..., 2:], x[..., :2]], -1) * angles.sin()

    def forward(self, ids, cache):
        x, past, length = self.words(ids), paddle.shape(cache)[1], paddle.shape(ids)[1]
        places, h = paddle.arange(past, past + length), self.norm(x)
        query = self.rotated(self.query(h).reshape([0, 0, HEADS, 4]), places)
        key, value = self.memory(h).reshape([0, 0, HEADS, 4]).chunk(2, 2)
        cache = paddle.concat([cache, paddle.concat([self.rotated(key, places), value], 2)], 1)
        key, value = cache.repeat_interleave(2, 2).transpose([0, 2, 1, 3]).chunk(2, 1)
        scores = paddle.matmul(query.transpose([0, 2, 1, 3]), key, transpose_y=True) / 2
        scores = scores.masked_fill(paddle.arange(past + length) > places[:, None], -1e9)
        x = x + self.mix((functional.softmax(scores) @ value).transpose([0, 2, 1, 3]).flatten(2))
        gate, up = self.up(self.norm(x)).chunk(2, -1)
        x = x + self.down(functional.silu(gate) * up)
        return paddle.matmul(self.norm(x), self.words.weight, transpose_y=True), cache


class UNet(nn.Layer):
    """As in a diffusion model: a time step, group norms, attention at the bottom, and skips."""

    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(
                nn.Conv2D(inputs, outputs, 3, padding=1), nn.GroupNorm(2, outputs), nn.Silu()
            )

        self.blocks = nn.LayerList([block(3, 8), block(8, 8), block(8, WIDTH), block(16, 8), block(16, 4)])
        self.time, self.attend = nn.Linear(8, 8), nn.MultiHeadAttention(WIDTH, HEADS)
        self.down, self.up = nn.Conv2D(8, 8, 3, 2, 1), nn.Conv2DTranspose(WIDTH, 8, 2, 2)

    def forward(self, x, step):
        angles = step[:, None] * paddle.exp(-paddle.arange(4, dtype="float32"))
        top = self.blocks[0](x) + self.time(paddle.concat([angles.sin(), angles.cos()], -1))[:, :, None, None]
        middle = self.blocks[1](self.down(top))
        x = self.blocks[2](functional.max_pool2d(middle, 2))
        x = x + self.attend(x.flatten(2).transpose([0, 2, 1])).transpose([0, 2, 1]).reshape(paddle.shape(x))
        x = self.blocks[3](paddle.concat([self.up(x), middle], 1))
        x = functional.interpolate(x, paddle.shape(top)[2:], mode="bilinear")
        return self.blocks[4](paddle.concat([x, top], 1))


class TwoStage(nn.Layer):
    """As Faster R-CNN: a deformable layer, proposals, a pyramid of two levels, and refined boxes."""

    def __init__(self):
        super().__init__()
        self.stem, self.offsets = nn.Conv2D(3, 4, 4, 4), nn.Conv2D(4, 18, 1)
        self.deform = ops.DeformConv2D(4, 4, 3, padding=1)
        self.scores, self.deltas, self.head = nn.Conv2D(4, 3, 1), nn.Conv2D(4, 12, 1), nn.Linear(16, 4)

    def forward(self, image, size):
        x = self.stem(image)
        x = paddle.tanh(self.deform(x, self.offsets(x)))
        anchors, variances = ops.prior_box(x, image, [10.0], aspect_ratios=[2.0], flip=True)
        proposals = functional.sigmoid(self.scores(x)), self.deltas(x), size, anchors * 32, variances
        boxes, _, counts = ops.generate_proposals(*proposals, 60, 12, return_rois_num=True)
        levels, restore, counts = ops.distribute_fpn_proposals(boxes, 2, 3, 3, 10, rois_num=counts)
        maps = x, functional.avg_pool2d(x, 2)
        crops = [ops.roi_align(maps[i], levels[i], counts[i], 2, 0.25 / (i + 1)) for i in range(2)]
        codes = self.head(paddle.gather(paddle.concat(crops), restore).flatten(1))
        return ops.box_coder(boxes, [0.1, 0.1, 0.2, 0.2], codes[:, None], "decode_center_size", axis=1)


NETWORKS = {
    "alexnet": lambda: models.AlexNet(0),
    "densenet": lambda: models.densenet121(num_classes=4),
    "googlenet": lambda: models.googlenet(num_classes=4),
    "inceptionv3": lambda: models.inception_v3(num_classes=4),
    "lenet": models.LeNet,
    "mobilenetv1": lambda: models.mobilenet_v1(scale=0.25, num_classes=4),
    "mobilenetv2": lambda: models.mobilenet_v2(scale=0.25, num_classes=4),
    "mobilenetv3": lambda: models.mobilenet_v3_small(scale=0.5, num_classes=4),
    "resnet": lambda: models.resnet18(num_classes=4),
    "resnext": lambda: models.ResNet(models.resnet.BottleneckBlock, 18, 4, 4, groups=8),
    "shufflenetv2": lambda: models.shufflenet_v2_x0_25(num_classes=4),
    "squeezenet": lambda: models.squeezenet1_1(num_classes=4),
    "vgg": lambda: models.vgg11(batch_norm=True, num_classes=0),
    "transformer": lambda: Translator(WIDTH, HEADS, 1, 1, 32),
    "lstm": lambda: WithLengths(nn.LSTM(WIDTH, 8, 2, "bidirect", dropout=0.2)),
    "gru": lambda: nn.GRU(WIDTH, 8, 2),
    "simple_rnn": lambda: nn.SimpleRNN(WIDTH, 8, time_major=True),
    "cell_loop": lambda: WithLengths(nn.BiRNN(nn.LSTMCell(WIDTH, 8), nn.LSTMCell(WIDTH, 8))),
    "bert": Bert,
    "llama": Llama,
    "unet": UNet,
    "two_stage": TwoStage,
}


def save(name, specs, calls, stem):
    """Save a network with `paddle.jit.save`, and give its outputs for each call, computed in dynamic mode."""
    paddle.seed(0)
    network = NETWORKS[name]()
    norms = [x for x in network.sublayers() if isinstance(x, nn.BatchNorm | nn.BatchNorm2D)]
    with paddle.no_grad():
        if norms:  # with their first statistics, a deep network's answer hardly depends on its input
            for norm in norms:
                norm._momentum = 0.1
            network(*map(paddle.to_tensor, calls[0]))
        network.eval()
        answers = [paddle.utils.flatten(network(*map(paddle.to_tensor, call))) for call in calls]
    inputs = [paddle.static.InputSpec(shape, dtype, f"x{i}") for i, (shape, dtype) in enumerate(specs)]
    paddle.jit.save(paddle.jit.to_static(network, inputs, full_graph=True), stem)
    return [[np.array(x) for x in answer] for answer in answers]
