// RUN: xpir export %examples/loop -o %t.mlir && filecheck %s --input-file %t.mlir
// RUN: xdsl-opt %examples/loop/inference.json -p convert-pir-to-linalg | filecheck %s --check-prefix PASS
// RUN: xpir export %examples/convnet -o %t.mlir && filecheck %s --input-file %t.mlir --check-prefix NAMED
// RUN: xdsl-opt %t.mlir --allow-unregistered-dialect --disable-verify -o %t.again

// CHECK:      scf.while
// CHECK:      linalg.matmul {{.*}} loc("%matmul_{{[0-9]+}} = pd_op.matmul")
// CHECK:      } loc("%if_{{[0-9]+}} = pir_cf.if")
// CHECK:      dialect_resources
// CHECK:      linear_0.w_0: "0x

// PASS:       scf.while
// PASS-NOT:   pd_op
// PASS:       linear_0.w_0: "0x

// NAMED:      linalg.conv_2d_nchw_fchw {{.*}} = pd_op.conv2d"("/ConvBlock/Conv2D/"))
// NAMED:      linalg.depthwise_conv_2d_nchw_chw
// NAMED:      linalg.pooling_nchw_max
// NAMED:      linalg.matmul
