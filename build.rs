//! Generates the protocol's types, gRPC stubs and JSON from `proto/`, with no `protoc`.

#[path = "codegen/proto_json.rs"]
mod proto_json;

use std::{env, error::Error, fs, path::PathBuf};

/// Each file with the package that it defines.
const PROTOS: &[(&str, &str)] = &[("a2a.proto", "lf.a2a.v1"), ("a2a_v0_3.proto", "a2a.v1")];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    // The compiler does not notice a change in a folder that is embedded whole.
    println!("cargo::rerun-if-changed=src/admin/console");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_files(PROTOS.iter().map(|(file, _)| file))?;
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    for (_, package) in PROTOS {
        let code = proto_json::generate(&compiler.descriptor_pool(), package);
        fs::write(out.join(format!("{package}.json.rs")), code)?;
    }

    tonic_prost_build::configure()
        .build_transport(false)
        .client_mod_attribute(".", "#[doc(hidden)]")
        .server_mod_attribute(".", "#[doc(hidden)]")
        .codec_path("crate::protocol::GrpcCodec")
        .btree_map(".")
        .bytes(".")
        .extern_path(".google.protobuf.Struct", "crate::protocol::Struct")
        .extern_path(".google.protobuf.Value", "crate::protocol::Value")
        .extern_path(".google.protobuf.Timestamp", "crate::protocol::Timestamp")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
