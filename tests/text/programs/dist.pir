{
    (%0) = "pd_op.data" () {dtype:float32,name:"x",place:Place(undefined:0),shape:[4],stop_gradient:[true]} : () -> tensor<4xf32>
    (%1) = "dist_op.shard_tensor" (%0) {op_dist_attr:{mesh:{shape:[2,1],process_ids:[3,1]},result(0):{mesh_shape:[2,1],process_ids:[3,1],dims_mappings:[0], partial(1,MAX), placements:[Shard(dim=0), Partial(reduce_type=MAX)]},chunk_id:2}} : (tensor<4xf32>) -> pd_dist.tensor<4xf32, mesh_shape:[2,1],process_ids:[3,1],dims_mappings:[0], partial(1,MAX), placements:[Shard(dim=0), Partial(reduce_type=MAX)]>
    (%2) = "custom_op.pack" (<<NULL VALUE>>) {mesh:mesh_shape:[1],process_ids:[0],op_dist_attr:{mesh:{shape:[1],process_ids:[0]},operand(0):{<#AttrNull>},result(0):{[mesh_shape:[1],process_ids:[0],dims_mappings:[], placements:[Replicate()]]},chunk_id:-1}} : (<<NULL TYPE>>) -> vec[pd_dist.tensor<f32, mesh_shape:[1],process_ids:[0],dims_mappings:[], placements:[Replicate()]>]
}
