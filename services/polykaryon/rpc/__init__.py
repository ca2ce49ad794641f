"""What every gRPC server and client of ours shares: settings, channels, servers and statuses."""
