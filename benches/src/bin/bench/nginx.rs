//! nginx as a plain proxy: the least that a hop can cost.

use std::fs;
use std::path::Path;
use std::process::Command;

use a2a_gateway_bench::Binding;
use anyhow::Result;

/// One process, with no log, kept-alive connections, and buffers that keep a large body off the disk.
pub fn command(
    directory: &Path,
    binding: Binding,
    [port, ready_port, agent_port]: [u16; 3],
) -> Result<Command> {
    let (protocol, pass) = match binding {
        Binding::Grpc => ("http2", "grpc_pass"),
        Binding::Jsonrpc | Binding::Rest => ("", "proxy_pass"),
    };
    let scheme = if binding == Binding::Grpc { "grpc" } else { "http" };
    // A lone process keeps its user. Naming one stops nginx from looking up a group that may not exist.
    let settings = format!(
        "daemon off; master_process off; user root; pid nginx.pid;
        events {{ worker_connections 4096; }}
        http {{
            access_log off;
            client_body_temp_path body; proxy_temp_path proxy;
            fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
            client_max_body_size 32m; client_body_buffer_size 4m;
            keepalive_requests 1000000;
            proxy_http_version 1.1; proxy_set_header Connection ''; proxy_buffers 64 64k;
            upstream agent {{ server 127.0.0.1:{agent_port}; keepalive 1024; keepalive_requests 1000000; }}
            server {{ listen 127.0.0.1:{port} {protocol}; location / {{ {pass} {scheme}://agent; }} }}
            server {{ listen 127.0.0.1:{ready_port}; return 200; }}
        }}"
    );
    fs::write(directory.join("nginx.conf"), settings)?;
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(directory);
    Ok(command)
}
