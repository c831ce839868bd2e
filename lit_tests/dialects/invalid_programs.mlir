// Each fault is the lines with one tag, given to `xpir check` alone.

// RUN: sed -n 's|^// EARLY ||p' %s | not xpir check - 2>&1 | filecheck %s --check-prefix=ORDER
// EARLY %y = "pd_op.relu"(%x) : (tensor<f32>) -> tensor<f32> loc("/Act/")
// EARLY %x = pd_op.data "x" : tensor<f32>
// ORDER: op 0 (pd_op.relu in /Act/): operand 0 is used before its definition

// RUN: sed -n 's|^// STRAY ||p' %s | not xpir check - 2>&1 | filecheck %s --check-prefix=YIELD
// STRAY pir_cf.yield
// YIELD: op 0 (pir_cf.yield): it must be the last op in the region of another op

// RUN: sed -n 's|^// TYPO ||p' %s | not xpir check - 2>&1 | filecheck %s --check-prefix=DTYPE
// TYPO %x = pd_op.full {shape = [], value = 1.0, dtype = float} : tensor<f32>
// DTYPE: line 1, column 51: 'float' is not a valid DataType
