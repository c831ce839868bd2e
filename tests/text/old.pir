{
 (%0) = "builtin.get_parameter" () {parameter_name:"w"} : () -> pd_op.tensor<6xf32>
 (%1) = "pd_op.feed" () {col:(Int32)0,is_persistable:[false],name:"x",stop_gradient:(Array)[true]} : () -> pd_op.tensor<-1x6xf32>
 (%2) = "pd_op.add" (%1, %0) {is_persisable:[false]} : (pd_op.tensor<-1x6xf32>, pd_op.tensor<6xf32>) -> builtin.tensor<-1x6xf32>
 (%3) = "pd_op.full_int_array" () {dtype:(pd_op.DataType)int64,place:(pd_op.Place)Place(cpu),value:[(Int64)-1,(Int64)2,(Int64)3]} : () -> builtin.tensor<3xi64>
 (%4, %5) = "pd_op.reshape" (%2, %3) {stop_gradient:[false,true]} : (builtin.tensor<-1x6xf32>, builtin.tensor<3xi64>) -> builtin.tensor<-1x2x3xf32>, builtin.tensor<0x-1x6xf32>
 (%6) = "pd_op.leaky_relu" (%4) {negative_slope:(Float)0.1} : (builtin.tensor<-1x2x3xf32>) -> builtin.tensor<-1x2x3xf32>
 (%7) = "pd_op.scale" (%6) {bias:(Float)1,scale:(Float)-0.5} : (builtin.tensor<-1x2x3xf32>) -> builtin.tensor<-1x2x3xf32>
 (%8) = "pd_op.prod" (%7) {dims:(pd_op.IntArray)[2],keep_dim:true,reduce_all:false} : (builtin.tensor<-1x2x3xf32>) -> builtin.tensor<-1x2x1xf32>
 (%9) = "pd_op.fetch" (%8) {col:(Int32)0,is_persistable:[true],name:"y"} : (builtin.tensor<-1x2x1xf32>) -> builtin.tensor<-1x2x1xf32>
}
