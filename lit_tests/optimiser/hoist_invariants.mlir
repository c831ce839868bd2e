// RUN: xpir opt %s -p hoist-invariants | filecheck %s

%x = pd_op.data "x" : tensor<2xf32>
%other = pd_op.data "other" : tensor<?xf32>
%go = pd_op.data "go" : tensor<1xi1>

// The loop may never start, so the sum, which only some sizes allow, stays in it.
// CHECK: %[[EXP:.*]] = pd_op.exp(%x)
// CHECK-NEXT: pir_cf.while
// CHECK: pd_op.add(%[[EXP]], %other)
%y = pir_cf.while(%go, %x) : tensor<2xf32> do {
^bb0(%value: tensor<2xf32>):
  %a = pd_op.exp(%x) : tensor<2xf32>
  %b = pd_op.add(%a, %other) : tensor<2xf32>
  %c = pd_op.multiply(%value, %b) : tensor<2xf32>
  %stop = pd_op.logical_not(%go) : tensor<1xi1>
  pir_cf.yield(%stop, %c)
}
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<2xf32>
