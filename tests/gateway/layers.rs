//! Modules depend one way: down the table in docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.to_owned())),
    }
}

/// The first name of each path that begins with `crate::`, or of each in a group such as `crate::{a, b::c}`.
fn modules_named(source: &str) -> impl Iterator<Item = &str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next())
}

#[test]
fn each_module_uses_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let row = |line| str::strip_prefix(line, "| `")?.split_once("/` |").map(|(module, _)| module);
    let layers: Vec<_> = page.lines().filter_map(row).collect();
    for entry in fs::read_dir(root.join("src")).unwrap().map(Result::unwrap).filter(|it| it.path().is_dir()) {
        let module = entry.file_name().into_string().unwrap();
        let rank = layers.iter().position(|it| *it == module);
        let above = &layers[..rank.unwrap_or_else(|| panic!("the table lacks {module}"))];
        for file in sources(&entry.path()) {
            for used in modules_named(&fs::read_to_string(&file).unwrap()) {
                assert!(!above.contains(&used), "{} uses {used}, which is above it", file.display());
            }
        }
    }
}
