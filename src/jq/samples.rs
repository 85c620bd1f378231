//! Seeded JSON for tests, with few keys and every kind of spelling.

use fastrand::Rng;

/// An object at depth zero. `space` follows each comma and colon.
pub(super) fn value(random: &mut Rng, space: &str, depth: u32) -> String {
    const SCALARS: [&str; 11] = [
        "null",
        "true",
        "false",
        "1",
        "-2.50e1",
        r#""""#,
        r#""é""#,
        r#""\u00e9\/""#,
        r#""a\n""#,
        "\"\x7f\"",
        r#""a string that is longer than one vector, with é in it""#,
    ];
    const KEYS: [&str; 4] = ["a", r"\u0061", r"\u00e9", r"\n"];
    let (comma, mut items) = (format!(",{space}"), Vec::new());
    match if depth == 0 { 0 } else { random.u32(..depth + 3) } {
        0 | 1 if depth < 4 => {
            for key in ["a", "b", "c"] {
                let key = if random.u8(..20) == 0 { random.choice(KEYS).unwrap() } else { key };
                let member = format!("\"{key}\":{space}{}", value(random, space, depth + 1));
                items.extend((random.u8(..6) > 0).then_some(member));
            }
            format!("{{{}}}", items.join(&comma))
        }
        2 if depth < 4 => {
            items.extend((0..random.u8(..4)).map(|_| value(random, space, depth + 1)));
            format!("[{}]", items.join(&comma))
        }
        _ => random.choice(SCALARS).unwrap().into(),
    }
}
