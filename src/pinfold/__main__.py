from pinfold.cli.main import main

raise SystemExit(main())
