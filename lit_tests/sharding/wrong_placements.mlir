// RUN: not xpir opt %s -p dist-to-dense 2>&1 | filecheck %s --check-prefix=REFUSED
// RUN: xpir opt %s -p propagate-sharding,lower-reshard,dist-to-dense | filecheck %s

// The types claim that a softmax over a split axis needs no traffic.
#mesh = #pd_dist.mesh<[2], [0, 1], ["mp"]>
!columns = tensor<4x512xf32, #pd_dist.tensor<#mesh, [-1, 0], []>>
%x = pd_op.data "x" : !columns
%y = pd_op.softmax(%x) {axis = -1} : !columns
pir.shadow_output(%y) {output_name = "y"}

// REFUSED: (pd_op.softmax): it cannot run on each rank's shards as they are placed

// CHECK:     pd_op.all_reduce{{.*}}reduce_type = 1{{.*}} : tensor<4x1xf32>
// CHECK:     pd_op.exp{{.*}} : tensor<4x256xf32>
// CHECK:     pd_op.all_reduce{{.*}} : tensor<4x1xf32>
// CHECK-NOT: pd_op.all_gather
