// RUN: xdsl-opt %s -p 'propagate-sharding{mesh="mp=2" split="up=-,mp","down=mp,-"}' > %t.dist.mlir
// RUN: filecheck %s --check-prefix=DIST < %t.dist.mlir
// RUN: xpir opt %t.dist.mlir -p propagate-sharding | filecheck %s --check-prefix=DIST
// RUN: xpir opt %t.dist.mlir -p lower-reshard | filecheck %s --check-prefix=MOVES
// RUN: xpir opt %t.dist.mlir -p 'lower-reshard,dist-to-dense{rank=1}' | filecheck %s --check-prefix=DENSE
// RUN: not xpir opt %t.dist.mlir -p dist-to-dense 2>&1 | filecheck %s --check-prefix=EARLY
// RUN: not xpir opt %t.dist.mlir -p 'lower-reshard,dist-to-dense{rank=2}' 2>&1 | filecheck %s --check-prefix=RANK

%x = pd_op.data "x" : tensor<4x64xf32>
%up = pir.parameter "up" : tensor<64x96xf32>
%down = pir.parameter "down" : tensor<96x64xf32>
%wide = pd_op.matmul(%x, %up) : tensor<4x96xf32>
%by_head = pd_op.full_int_array {value = [4, 6, 16], dtype = int64} : tensor<3xi64>
%heads = pd_op.reshape(%wide, %by_head) : tensor<4x6x16xf32>
%soft = pd_op.softmax(%heads) {axis = -1} : tensor<4x6x16xf32>
%flat = pd_op.full_int_array {value = [4, -1], dtype = int64} : tensor<2xi64>
%joined = pd_op.reshape(%soft, %flat) : tensor<4x96xf32>
%y = pd_op.matmul(%joined, %down) : tensor<4x64xf32>
pir.shadow_output(%y) {output_name = "y"}

// The split of the columns is one of the heads, and the second product leaves a partial sum.
// DIST:      pd_op.matmul{{.*}}tensor<4x96xf32, {{.*}}[-1, 0], []>>
// DIST:      pd_op.softmax{{.*}}tensor<4x6x16xf32, {{.*}}[-1, 0, -1], []>>
// DIST:      pd_op.matmul{{.*}}tensor<4x64xf32, {{.*}}[-1, -1], {{\[\[}}0, "sum"]]>>
// DIST-NEXT: pd_dist.reshard{{.*}}[-1, -1], []>>
// DIST-NEXT: pir.shadow_output

// MOVES-NOT: pd_dist.reshard
// MOVES:     pd_dist.move{{.*}}kind = "all_reduce"
// MOVES-NOT: pd_dist.reshard

// DENSE-NOT:  pd_dist
// DENSE:      pir.parameter "up" : tensor<64x48xf32>
// DENSE:      value = [4, 3, 16]
// DENSE:      pd_op.softmax{{.*}} : tensor<4x3x16xf32>
// DENSE:      value = [4, 48]
// DENSE:      pd_op.all_reduce{{.*}} : tensor<4x64xf32>
// DENSE-NOT:  pd_dist

// EARLY: (pd_dist.reshard): run propagate-sharding and lower-reshard first
// RANK: there is no rank 2; the program has 2
