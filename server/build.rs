//! Builds the wasm and the style sheet, so that the binary can carry them.

use std::{
    env, fs,
    hash::{DefaultHasher, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const WASM: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    for input in ["style", "frontend", "app/src/islands", "app/src/lib.rs", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }

    let wasm = build_wasm(&root, &out)?;
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(wasm).out_name("tidemark").web(true)?.remove_name_section(true).generate(&out)?;

    let compressed = grass::Options::default().style(grass::OutputStyle::Compressed);
    let css =
        grass::from_path(root.join("style/main.scss"), &compressed).map_err(|error| anyhow::anyhow!("{error}"))?;
    fs::write(out.join("tidemark.css"), css)?;

    let mut content = DefaultHasher::new();
    for file in
        [out.join("tidemark.js"), out.join("tidemark_bg.wasm"), out.join("tidemark.css"), root.join("style/icon.svg")]
    {
        content.write(&fs::read(file)?);
    }
    println!("cargo::rustc-env=ASSETS_FOLDER=assets/{:x}", content.finish());

    // The prebuilt DuckDB library lies beside the binary.
    if env::var_os("CARGO_FEATURE_BUNDLED").is_none() {
        let beside = if env::var("CARGO_CFG_TARGET_OS")? == "macos" { "@loader_path" } else { "$ORIGIN" };
        println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{beside}");
    }
    Ok(())
}

fn build_wasm(root: &Path, out: &Path) -> Result<PathBuf> {
    // Its own target folder, because the outer build holds the lock on the usual one. All profiles share it.
    let target = out.ancestors().nth(4).context("OUT_DIR is not in a target folder")?.join("wasm");
    // `cargo install` ignores .cargo/config.toml, and the wasm must be built as the server is.
    let flags = if env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some() { "--cfg\x1ferase_components" } else { "" };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args(["build", "--locked", "--package", "tidemark-frontend", "--profile", "wasm", "--target", WASM])
        .arg("--target-dir")
        .arg(&target)
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "the wasm did not build; if its target is missing, run `rustup target add {WASM}`");
    Ok(target.join(WASM).join("wasm/tidemark_frontend.wasm"))
}
