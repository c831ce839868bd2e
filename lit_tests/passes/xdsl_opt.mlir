// Stock xdsl-opt reads Paddle's files, runs xpir's passes and its own, and saves with the weights.
// RUN: xdsl-opt %examples/convnet/inference.json -p remove-inplace,cse,dce -t 'pir-json{path="%t.json"}'
// RUN: cmp %examples/convnet/inference.pdiparams %t.pdiparams
// RUN: xdsl-opt %t.json | filecheck %s

// CHECK:     %x = pd_op.data "x"
// CHECK-NOT: pd_op.batch_norm_(
// CHECK:     pd_op.batch_norm(
// CHECK:     pd_op.fetch
