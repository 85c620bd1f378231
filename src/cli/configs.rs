//! The configuration files that arguments name.

use std::path::{Path, PathBuf};

/// Each file as it is given, and the `.yaml` and `.yml` files of each directory in order of name.
pub(crate) fn find(arguments: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    let each = |path: &PathBuf| if path.is_dir() { files_in(path) } else { Ok(vec![path.clone()]) };
    Ok(arguments.iter().map(each).collect::<Result<Vec<_>, _>>()?.concat())
}

fn files_in(directory: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = std::fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut files =
        entries.map_err(|it| format!("{}: cannot be read: {it}", directory.display()))?;
    files.retain(|path| {
        // Editors and Kubernetes keep files of their own under hidden names.
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"))
    });
    if files.is_empty() {
        return Err(format!("{}: has no .yaml or .yml file", directory.display()));
    }
    files.sort();
    Ok(files)
}
