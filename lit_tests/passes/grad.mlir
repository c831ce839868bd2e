// RUN: xpir opt %s -p 'grad{wrt=x}' | filecheck %s
// RUN: xdsl-opt %s -p 'grad{wrt=x}' | filecheck %s

!t = tensor<2xf32>

// CHECK:      %x = pd_op.data "x"
// CHECK:      %[[SEED:.*]] = pd_op.data "y@GRAD"
%x = pd_op.data "x" : !t
%w = pd_op.data "w" : !t
// CHECK:      %[[EXP:.*]] = pd_op.exp(%x)
%exp = pd_op.exp(%x) : !t
%product = pd_op.multiply(%exp, %w) : !t
// CHECK:      pd_op.fetch({{.*}}) {name = "y"
%y = pd_op.fetch(%product) {name = "y", col = 0} : !t

// The backward pass reuses the forward result, and computes nothing for `w`.
// CHECK-NEXT: %[[OUTER:.*]] = pd_op.multiply(%[[SEED]], %w)
// CHECK-NEXT: %[[INNER:.*]] = pd_op.multiply(%[[OUTER]], %[[EXP]])
// CHECK-NEXT: %[[COPY:.*]] = pd_op.assign(%[[INNER]])
// CHECK-NEXT: pd_op.fetch(%[[COPY]]) {name = "x@GRAD", col = 1
// CHECK-NOT:  pd_op
