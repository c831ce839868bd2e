// RUN: xpir opt %s -p cse,dce | filecheck %s
// RUN: xdsl-opt %s --allow-unregistered-dialect -p cse,dce | filecheck %s

!t = tensor<2xf32>

// Inputs stay even when unused; parameters do not.
// CHECK:      %x = pd_op.data
// CHECK-NEXT: %unused = pd_op.data
%x = pd_op.data "x" : !t
%unused = pd_op.data "unused" : !t
%w = pir.parameter "w" : !t
%dead = pd_op.add(%x, %w) : !t

// Equal ops merge, whatever their layer.
// CHECK-NEXT: %a = pd_op.exp(%x)
// CHECK-NEXT: %twice = pd_op.add(%a, %a)
%a = pd_op.exp(%x) : !t loc("/One/")
%b = pd_op.exp(%x) : !t loc("/Two/")
%twice = pd_op.add(%a, %b) : !t

// Readers merge on one side of a write, but not across it, even a write through a view.
// CHECK-NEXT: %before = pd_op.sin(%twice)
// CHECK-NEXT: %view = pd_op.share_data(%twice)
// CHECK-NEXT: pd_op.add_(%view, %before)
// CHECK-NEXT: %after = pd_op.sin(%twice)
// CHECK-NEXT: %sum = pd_op.add(%before, %after)
%before = pd_op.sin(%twice) : !t
%also = pd_op.sin(%twice) : !t
%view = pd_op.share_data(%twice) : !t
%0 = pd_op.add_(%view, %also) : !t
%after = pd_op.sin(%twice) : !t
%sum = pd_op.add(%before, %after) : !t

// A value that is overwritten later stays apart from its equal.
// CHECK-NEXT: %kept = pd_op.cos(%sum)
// CHECK-NEXT: %changed = pd_op.cos(%sum)
// CHECK-NEXT: %total = pd_op.add_(%changed, %kept)
%kept = pd_op.cos(%sum) : !t
%changed = pd_op.cos(%sum) : !t
%total = pd_op.add_(%changed, %kept) : !t

// A write that nothing can see goes.
%scratch = pd_op.tanh(%x) : !t
%1 = pd_op.relu_(%scratch) : !t

// Random and unknown ops stay, and stay apart. Dropout is not random at inference.
// CHECK-NEXT: pd_op.bernoulli(%x)
// CHECK-NEXT: pd_op.bernoulli(%x)
// CHECK-NEXT: "custom_op.mine"()
// CHECK-NEXT: "custom_op.mine"()
%2 = pd_op.bernoulli(%x) : !t
%3 = pd_op.bernoulli(%x) : !t
%4 = "custom_op.mine"() : () -> !t
%5 = "custom_op.mine"() : () -> !t
%none = pir.null : none
%p = pd_op.full {shape = [1], value = 0.5} : tensor<1xf32>
%6:2 = pd_op.dropout(%x, %none, %p) {is_test = true} : !t, tensor<2xui8>

// A region reuses outer values, and keeps its own to itself.
// CHECK-NEXT: %c = pd_op.data
// CHECK-NEXT: %chosen = pir_cf.if(%c)
// CHECK-NEXT:   %inner = pd_op.abs(%a)
// CHECK-NEXT:   %r = pd_op.relu(%inner)
// CHECK:      %outer = pd_op.abs(%a)
%c = pd_op.data "c" : tensor<i1>
%chosen = pir_cf.if(%c) : !t then {
  %again = pd_op.exp(%x) : !t
  %inner = pd_op.abs(%again) : !t
  %r = pd_op.relu(%inner) : !t
  pir_cf.yield(%r)
} else {
  pir_cf.yield(%total)
}
%outer = pd_op.abs(%a) : !t

// A value that stops gradients is not the same as one that passes them.
// CHECK-NEXT: %free = pd_op.sqrt(%outer) {stop_gradient = false}
// CHECK-NEXT: %held = pd_op.sqrt(%outer) :
%free = pd_op.sqrt(%outer) {stop_gradient = false} : !t
%held = pd_op.sqrt(%outer) : !t
%y = pd_op.where(%c, %free, %held) : !t

// CHECK:      pd_op.fetch(%y)
// CHECK-NEXT: pd_op.fetch(%chosen)
%7 = pd_op.fetch(%y) {name = "y", col = 0} : !t
%8 = pd_op.fetch(%chosen) {name = "chosen", col = 1} : !t
