{
    (%0, %1, %2, %3, %4, %5) = "custom_op.kinds" () {a:[1,-2147483649],b:[0.5,1e+200,-inf,nan,-0],c:real:1.5 imag:-2,d:bfloat16,e:Undefined,f:Undefined(AnyLayout),g:Place(npu:3),h:<#AttrNull>,i:0x7f00,j:vec[f16,tensor<2xu8>],k:[[],[true,"a\"b"]]} : () -> pd_op.selectedrows<2x3xf64>, pd_op.tensor_array<i16>, pd_op.sparsecootensor<4x4xf32>, pd_op., vec[], tensor<0xf8e5m2>
    (%6) = "custom_op.group" (%5) {} : (tensor<0xf8e5m2>) -> tensor<c128>
    {
        (%7) = "pd_op.full" () {dtype:complex128,place:Place(gpu_pinned),shape:[],value:1} : () -> tensor<c128>
        () = "cf.yield" (%7) {} : (tensor<c128>) -> 
    }

}
