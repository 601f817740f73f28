scrape_configs:
  - job_name: memtrace
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/memtrace-token
    static_configs:
      - targets: ["web-1:9750", "web-2:9750"]
