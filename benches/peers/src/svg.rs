//! The parts of a bar chart.

/// The width of a bar with its label.
pub const COLUMN: usize = 220;
pub const LINE: usize = 20;
const LONGEST_BAR: f64 = 165.0;

pub fn document(width: usize, height: usize, body: &str) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    )
}

/// `share` is its part of the longest bar.
pub fn bar(x: usize, y: usize, share: f64, is_kajaq: bool, label: &str) -> String {
    let length = (share * LONGEST_BAR).ceil() as usize;
    let fill = if is_kajaq { "#0969da" } else { "#afb8c1" };
    format!("<rect x='{x}' y='{}' width='{length}' height='14' fill='{fill}'/>\n", y - 11)
        + &text(x + length + 4, y, false, label)
}

pub fn text(x: usize, y: usize, is_bold: bool, words: &str) -> String {
    let weight = if is_bold { " font-weight='bold'" } else { "" };
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x}' y='{y}'{weight}>{words}</text>\n")
}
