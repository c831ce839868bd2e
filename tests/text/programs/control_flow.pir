{
    ^kw:
        %kwarg_limit {stop_gradient:true}
    (%stack_0, %inlet_0, %outlet_0) = "cf.stack_create" () {} : () -> cf.stack, cf.inlet, cf.outlet
    (%0) = "pd_op.data" () {dtype:float32,name:"x",place:Place(undefined:0),shape:[2],stop_gradient:[false]} : () -> tensor<2xf32>
    (%1) = "pd_op.less_than" (%0, %kwarg_limit) {stop_gradient:[true]} : (tensor<2xf32>, tensor<f32>) -> tensor<2xb>
    (%2) = "pd_op.any" (%1) {axis:[],keepdim:false,stop_gradient:[true]} : (tensor<2xb>) -> tensor<b>
    (%3) = "pd_op.while" (cond=%2, inputs=%0) { 
    ^%arg_0 {stop_gradient:false}
        () = "cf.tuple_push" (%inlet_0, %arg_0) {} : (cf.inlet, tensor<-1xf32>) -> 
        (%4) = "pd_op.if" (%2) {stop_gradient:[false]} -> tensor<-1xf32> {
            (%5) = "pd_op.exp" (%arg_0) {stop_gradient:[false],struct_name:"/Loop/"} : (tensor<-1xf32>) -> tensor<-1xf32>
            () = "cf.yield" (%5) {} : (tensor<-1xf32>) -> 
        } else {
            () = "cf.yield" (%arg_0) {} : (tensor<-1xf32>) -> 
        }
        (%6) = "cf.has_elements" (%stack_0) {stop_gradient:[true]} : (cf.stack) -> tensor<1xb>
        () = "cf.yield" (%6, %4) {} : (tensor<1xb>, tensor<-1xf32>) -> 
    }
    () = "pd_op.if" (%2) {} ->  {
    } else {
    }
    (%7, %8, %9) = "pd_op.layer_norm" (%3, <<NULL VALUE>>, <<NULL VALUE>>) {begin_norm_axis:0,epsilon:1e-05,stop_gradient:[false,true,true]} : (tensor<-1xf32>, <<NULL TYPE>>, <<NULL TYPE>>) -> tensor<-1xf32>, <<NULL TYPE>>, tensor<f32>
    () = "builtin.shadow_output" (%7) {output_name:"y"} : (tensor<-1xf32>) -> 
}
