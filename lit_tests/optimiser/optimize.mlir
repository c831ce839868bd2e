// RUN: xpir opt %examples/convnet -O | filecheck %s
// RUN: xdsl-opt %examples/convnet/inference.json -p 'optimize{target=onnx}' | filecheck %s

// CHECK: %[[CONV:.*]] = pd_op.conv2d(
// CHECK-NEXT: %[[SUM:.*]] = pd_op.add(%[[CONV]],
// CHECK-NEXT: pd_op.relu(%[[SUM]])
// CHECK-NOT: batch_norm
