// RUN: xpir opt %s -p pd-op-to-kernel,inplace | sed -nE 's/^ *.([a-z]+) = .*donated = array<i64: ([0-9, ]+)>.*/\1 takes \2/p' | tr '\n' ';' | filecheck %s --match-full-lines
// CHECK: c takes 0, 1;i takes 0;

// Inputs and weights are never given away.
%x = pd_op.data "x" : tensor<4xf32>
%w = pir.parameter "w" : tensor<4xf32>
%a = pd_op.add(%x, %w) : tensor<4xf32>

// Only the last reader takes a buffer.
%b = pd_op.exp(%a) : tensor<4xf32>
%c = pd_op.multiply(%a, %b) : tensor<4xf32>

// The result must have the same type.
%d = pd_op.cast(%c) {dtype = float64} : tensor<4xf64>

// An output, a list or a region may keep a value alive.
%f = pd_op.fetch(%d) {name = "d", col = 0} : tensor<4xf64>
%e = pd_op.sin(%d) : tensor<4xf64>
%list = pir_vec.combine(%e) : tuple<tensor<4xf64>>
%g = pd_op.cos(%e) : tensor<4xf64>
%flag = pd_op.data "flag" : tensor<1xi1>
%r = pir_cf.while(%flag, %d) : tensor<4xf64> do(%v: tensor<4xf64>) {
  %h = pd_op.subtract(%g, %v) : tensor<4xf64>
  %i = pd_op.tanh(%h) : tensor<4xf64>
  pir_cf.yield(%flag, %i)
}

// So may an in-place op, whose result is the same variable.
%j = pd_op.abs(%x) : tensor<4xf32>
%k = pd_op.relu_(%j) : tensor<4xf32>
%l = pd_op.sqrt(%k) : tensor<4xf32>
%m = pd_op.log(%j) : tensor<4xf32>
