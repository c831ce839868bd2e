// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s

// CHECK: a mesh of shape [2] cannot hold 3 ranks
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#pd_dist.mesh<[2], [0, 1, 2], ["a"]>, [0, -1], []>>

// -----
// CHECK: a mesh needs axes of positive size
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#pd_dist.mesh<[0], [], ["a"]>, [0, -1], []>>

// -----
// CHECK: a mesh's ranks must be distinct
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#pd_dist.mesh<[2], [1, 1], ["a"]>, [0, -1], []>>

// -----
// CHECK: each axis of a mesh needs a name of its own
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#pd_dist.mesh<[1, 2], [0, 1], ["a", "a"]>, [0, -1], []>>

// -----
// CHECK: mesh mp=2 has no axis 1
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [1, -1], []>>

// -----
// CHECK: mesh axis mp cannot be both Shard(dim=0
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, 0], []>>

// -----
// CHECK: and Partial(kind='sum')
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], [[0, "sum"]]>>

// -----
// CHECK: unknown reduction 'median'
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [-1, -1], [[0, "median"]]>>

// -----
// CHECK: a partial is written [axis, "kind"]
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [-1, -1], [0]>>

// -----
// CHECK: an entry of a dims mapping is -1, a mesh axis, or [axis, blocks, unit]
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, ["mp", -1], []>>

// -----
// CHECK: must be positive
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [[0, 0, 1], -1], []>>

// -----
// CHECK: a dims mapping of length 1 cannot fit shape [4, 8]
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0], []>>

// -----
// CHECK: a dimension of 8 is not 3 blocks of units of 1
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [-1, [0, 3, 1]], []>>

// -----
// CHECK: the operand must be a dense tensor
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>
%y = pd_dist.shard_tensor(%x) : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: the operand must be a dist tensor
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32>
%y = pd_dist.reshard(%x) : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: the result must be a dist tensor
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>
%y = pd_dist.reshard(%x) : tensor<4x8xf32>

// -----
// CHECK: must have the same global shape and dtype
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>
%y = pd_dist.reshard(%x) : tensor<2x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: op_dist_attr must list 0 operands, not 1
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32>
%y = pd_dist.shard_tensor(%x) {op_dist_attr = #pd_dist.op<#mesh, [#pd_dist.tensor<#mesh, [0, -1], []>], [#pd_dist.tensor<#mesh, [0, -1], []>], -1>} : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: op_dist_attr must list 1 results, not 0
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>
%y = pd_op.relu(%x) {op_dist_attr = #pd_dist.op<#mesh, [#pd_dist.tensor<#mesh, [0, -1], []>], [], -1>} : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: operand 0's mesh, mp=2, is outside the op's, a=1
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>
%y = pd_op.relu(%x) {op_dist_attr = #pd_dist.op<#pd_dist.mesh<[1], [0], ["a"]>, [#pd_dist.tensor<#mesh, [0, -1], []>], [unit], -1>} : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: operand 0 needs a #pd_dist.tensor
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>
%y = pd_op.relu(%x) {op_dist_attr = #pd_dist.op<#mesh, [3], [unit], -1>} : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: operand 0 is one tensor, and needs one dist attribute
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>
%y = pd_op.relu(%x) {op_dist_attr = #pd_dist.op<#mesh, [[#pd_dist.tensor<#mesh, [0, -1], []>]], [unit], -1>} : tensor<4x8xf32, #pd_dist.tensor<#mesh, [0, -1], []>>

// -----
// CHECK: result 0 is a list of 2, and needs as many dist attributes
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
%x = pd_op.data "x" : tensor<4x8xf32>
%y = pir_vec.combine(%x, %x) {op_dist_attr = #pd_dist.op<#mesh, [unit, unit], [[#pd_dist.tensor<#mesh, [0, -1], []>]], -1>} : tuple<tensor<4x8xf32>, tensor<4x8xf32>>
