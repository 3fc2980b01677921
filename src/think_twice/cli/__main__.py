from think_twice.cli import main

raise SystemExit(main())
