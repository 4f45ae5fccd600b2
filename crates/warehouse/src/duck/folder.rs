//! The tables of a folder: each data file, and each sub-folder of such files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::tokens::quoted_string;

/// In the order in which they are preferred, where a sub-folder has several kinds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Parquet,
    Csv,
    Json,
}

pub struct Entry {
    pub name: String,
    path: PathBuf,
}

/// A file is named without its extension, unless that name is taken.
pub fn entries(folder: &Path) -> Vec<Entry> {
    let mut entries = BTreeMap::new();
    for path in children(folder) {
        let Some(whole) = path.file_name().and_then(|name| name.to_str()) else { continue };
        let short = match split(whole) {
            _ if path.is_dir() => whole,
            Some((stem, _)) => stem,
            None => continue,
        };
        let name = if entries.contains_key(&short.to_lowercase()) { whole } else { short }.to_owned();
        entries.insert(name.to_lowercase(), Entry { name, path });
    }
    entries.into_values().collect()
}

impl Entry {
    /// `None` for a sub-folder with no data files.
    pub fn query(&self) -> Option<String> {
        let mut files = Vec::new();
        collect(&self.path, &mut files);
        let format = files.iter().map(|(format, _)| *format).min()?;
        let list: Vec<String> = files
            .iter()
            .filter(|file| file.0 == format)
            .map(|(_, path)| quoted_string(&without_wildcards(path)))
            .collect();
        let reader = match format {
            Format::Parquet => "read_parquet",
            Format::Csv => "read_csv",
            Format::Json => "read_json",
        };
        Some(format!("SELECT * FROM {reader}([{}], union_by_name = {})", list.join(", "), list.len() > 1))
    }
}

fn collect(path: &Path, files: &mut Vec<(Format, String)>) {
    if path.is_dir() {
        // A link to a folder could lead in a circle.
        children(path)
            .iter()
            .filter(|child| !(child.is_symlink() && child.is_dir()))
            .for_each(|child| collect(child, files));
    } else if let Some(path) = path.to_str() {
        files.extend(split(path).map(|(_, format)| (format, path.to_owned())));
    }
}

/// Leaves out hidden files, and the likes of `_SUCCESS` and `_temporary` that loaders keep beside their data.
fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_']));
    let mut paths: Vec<PathBuf> = shown.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn split(name: &str) -> Option<(&str, Format)> {
    let (stem, extension) = name.strip_suffix(".gz").unwrap_or(name).rsplit_once('.')?;
    let format = match extension.to_ascii_lowercase().as_str() {
        "parquet" => Format::Parquet,
        "csv" | "tsv" => Format::Csv,
        "json" | "jsonl" | "ndjson" => Format::Json,
        _ => return None,
    };
    Some((stem, format))
}

fn without_wildcards(path: &str) -> String {
    path.replace('[', "[[]").replace('*', "[*]").replace('?', "[?]")
}
