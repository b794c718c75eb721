from trtllm_gate.simulator.build.command import main

main()
