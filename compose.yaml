# One server on one Cassandra node, for trying things out: docker compose up --build
services:
  cassandra:
    image: cassandra:5.0
    environment:
      MAX_HEAP_SIZE: 1G
    # The settings that docs/operations.md asks for. The image has no variable for any of them.
    entrypoint:
      - bash
      - -ec
      - |
        sed -i -E '/^(commitlog_sync|commitlog_sync_period|counter_cache_size|sstable|column_index_size|storage_compatibility_mode):/d' /etc/cassandra/cassandra.yaml
        printf '%s\n' '' 'commitlog_sync: batch' 'counter_cache_size: 0MiB' 'sstable: {selected_format: bti}' \
          'column_index_size: 4KiB' 'storage_compatibility_mode: NONE' >>/etc/cassandra/cassandra.yaml
        exec docker-entrypoint.sh cassandra -f
    healthcheck:
      test: [CMD, cqlsh, -e, SELECT now() FROM system.local]
      interval: 5s
      timeout: 10s
      retries: 40
    volumes:
      - cassandra:/var/lib/cassandra

  migrate:
    build: .
    command: [migrate, --cassandra-hosts, cassandra]
    depends_on:
      cassandra: {condition: service_healthy}

  viewcount:
    build: .
    command: [serve, --cassandra-hosts, cassandra]
    environment:
      - VIEWCOUNT_ADMIN_TOKEN
      - VIEWCOUNT_CORS_ORIGINS
    ports:
      - 127.0.0.1:8080:8080
    stop_grace_period: 1m
    depends_on:
      migrate: {condition: service_completed_successfully}

volumes:
  cassandra:
