from atomic_agent.cli import main

raise SystemExit(main())
