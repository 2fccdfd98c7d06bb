<!-- Nav2 drives to a goal along the learned lanes. It asks again each second, so that a region
     which closes is driven round. There is no spin or back-up recovery: those leave the lanes. -->
<root BTCPP_format="4" main_tree_to_execute="AlongLearnedLanes">
  <BehaviorTree ID="AlongLearnedLanes">
    <RecoveryNode number_of_retries="2">
      <PipelineSequence>
        <RateController hz="1.0">
          <ComputePathToPose server_name="topo_motion/compute_path_to_pose" server_timeout="1000"
                             goal="{goal}" path="{path}" error_code_id="{compute_path_error_code}"/>
        </RateController>
        <FollowPath path="{path}" controller_id="FollowPath" server_timeout="1000"
                    error_code_id="{follow_path_error_code}"/>
      </PipelineSequence>
      <ClearEntireCostmap service_name="local_costmap/clear_entirely_local_costmap"
                          server_timeout="1000"/>
    </RecoveryNode>
  </BehaviorTree>
</root>
