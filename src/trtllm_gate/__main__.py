from trtllm_gate.cli import main

raise SystemExit(main())
