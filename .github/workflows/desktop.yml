name: Desktop

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  desktop:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
            tests: tests/web tests/desktop
          - os: macos-latest
            tests: tests/web tests/desktop
          # The other tests script a POSIX shell.
          - os: windows-latest
            tests: tests/web tests/desktop/test_door.py
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - name: Install a web view and a screen, and allow confinement
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap gir1.2-webkit2-4.1 python3-gi xdotool xvfb
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          echo UV_PYTHON=/usr/bin/python3 >> "$GITHUB_ENV"  # the one that python3-gi is built for
      - name: Test
        run: uv run --locked pytest -rs ${{ matrix.tests }}
      - name: Build the wheel, install it alone, and add the launcher
        run: |
          uv build --wheel
          uv tool run --from "$(echo dist/*.whl)[desktop]" atomic-agent desktop --install
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
