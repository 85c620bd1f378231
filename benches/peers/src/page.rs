//! Writes results into a page of the docs.

use std::fs;

/// Puts `tables` between the two comments that hold `mark`. `page` is a path without its `.md`.
pub fn replace(page: &str, mark: &str, tables: &str) {
    let (path, mark) = (format!("{page}.md"), format!("<!-- {mark} -->\n"));
    let page = fs::read_to_string(&path).expect("the page exists");
    let [before, _, after] = Vec::from_iter(page.split(&mark))[..] else {
        panic!("{path} must have {mark} twice");
    };
    let page = format!("{before}{mark}\n{}\n\n{mark}{after}", tables.trim());
    fs::write(path, page).expect("the page can be written");
}
