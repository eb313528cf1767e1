file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mesh-sim ${sources})
target_link_libraries(mesh-sim PRIVATE mesh_sim_scenarios mesh_catalog CLI11::CLI11 Threads::Threads)

if(MESH_TESTS)
  add_test(NAME sim.mixed COMMAND mesh-sim --seeds 1-300 --threads 1)
  add_test(NAME sim.segments COMMAND mesh-sim --seeds 750-809 --threads 1)
  foreach(scenario IN ITEMS strained crashes partitions churn)
    add_test(NAME sim.${scenario} COMMAND mesh-sim --seeds 1-40 --threads 1 --scenario ${scenario})
  endforeach()
  foreach(scenario IN ITEMS services lockstep blobs images policy gangs open planned
                            lose-source lose-target lose-leader)
    add_test(NAME sim.${scenario} COMMAND mesh-sim --seeds 1-96 --threads 1 --scenario ${scenario})
  endforeach()
  foreach(scenario IN ITEMS balance absent-member fair-split wide-job lose-ranks)
    add_test(NAME sim.${scenario} COMMAND mesh-sim --seeds 1-16 --threads 1 --scenario ${scenario})
  endforeach()
  # Large enough for the roster to gather arrivals and losses.
  add_test(NAME sim.large-fleet
           COMMAND mesh-sim --seeds 1-2 --threads 1 --scenario large-fleet --members 120)
  add_test(NAME sim.uneven
           COMMAND mesh-sim --seeds 1-5 --threads 1 --scenario uneven --members 4)
  add_test(NAME sim.repeat COMMAND mesh-sim --seeds 1-30 --threads 1 --twice)
  add_test(NAME sim.replay COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/replay-test ${CMAKE_BINARY_DIR}/bin)
  add_test(NAME sim.mutants-apply COMMAND ${PROJECT_SOURCE_DIR}/tools/mutants --check)
  get_property(tests DIRECTORY PROPERTY TESTS)
  set_tests_properties(${tests} PROPERTIES LABELS sim TIMEOUT 1800)
endif()
