name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 16, 17, 18]
        target: [test, test-long]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: sudo apt-get update
      - run: make lint
      - run: make ${{ matrix.target }} ARGS="--image postgres:${{ matrix.postgres }}"

  citus:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update
      - name: Start a coordinator and two workers
        run: |
          docker network create citus
          for node in coordinator worker1 worker2; do
            docker run --detach --name "$node" --network citus --env POSTGRES_HOST_AUTH_METHOD=trust \
              $([ "$node" = coordinator ] && echo --publish 127.0.0.1:5440:5432) \
              citusdata/citus:13.2.0-pg15 -c wal_level=logical -c citus.enable_statistics_collection=off
          done
          # The image's first, temporary server does not listen on TCP.
          for node in coordinator worker1 worker2; do
            timeout 120 sh -c "until docker exec $node pg_isready --host 127.0.0.1; do sleep 1; done"
          done
          docker exec coordinator psql --username postgres --set ON_ERROR_STOP=1 \
            --command "SELECT citus_set_coordinator_host('coordinator', 5432)" \
            --command "SELECT citus_add_node('worker1', 5432), citus_add_node('worker2', 5432)"
      - run: make test-citus DSN=postgresql://postgres@127.0.0.1:5440/postgres
