//! Text that was read from pixels, as elements.

use super::{Element, Rect};

/// The only role that pixels can show.
pub const ROLE: &str = "text";

/// The words of each line in tesseract's table, for a picture of `area` that was enlarged `zoom` times.
pub fn lines(table: &str, area: Rect, zoom: i32) -> Vec<Vec<Element>> {
    let words: Vec<_> = table.lines().filter_map(|row| word(row, area, zoom)).collect();
    words
        .chunk_by(|(one, _), (next, _)| one == next)
        .map(|line| line.iter().map(|(_, word)| word.clone()).collect())
        .collect()
}

/// A word, and the numbers of its block, paragraph and line.
fn word(row: &str, area: Rect, zoom: i32) -> Option<([&str; 3], Element)> {
    let cells: Vec<&str> = row.split('\t').collect();
    let ["5", _, block, paragraph, line, _, x, y, width, height, percent, text] = cells[..] else {
        return None;
    };
    let pixels = |cell: &str| cell.parse::<u16>().ok().map(|length| i32::from(length) / zoom);
    let element = Element {
        role: ROLE.into(),
        name: text.trim().into(),
        area: Rect::new(area.x + pixels(x)?, area.y + pixels(y)?, pixels(width)?, pixels(height)?),
        confidence: Some(percent.parse::<f64>().ok()?.floor() / 100.0),
    };
    (!element.name.is_empty()).then_some(([block, paragraph, line], element))
}

/// Several words as one element, which is as sure as the least sure of them.
pub fn joined(words: &[Element]) -> Option<Element> {
    words.iter().cloned().reduce(|phrase, word| Element {
        name: format!("{} {}", phrase.name, word.name),
        area: phrase.area.around(word.area),
        confidence: phrase.confidence.zip(word.confidence).map(|(one, other)| one.min(other)),
        role: phrase.role,
    })
}

/// Every run of as many words as `name` has, so that a match has the place of its words and not of its line.
pub fn phrases(lines: &[Vec<Element>], name: &str) -> Vec<Element> {
    let length = name.split_whitespace().count().max(1);
    lines.iter().flat_map(|line| line.windows(length)).filter_map(joined).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_has_the_place_of_its_words_and_their_least_confidence() {
        let table = "level page_num block_num par_num line_num word_num left top width height conf text
4 1 1 1 1 0 0 20 300 20 -1 \n5 1 1 1 1 1 0 20 60 20 96.5 File
5 1 1 1 1 2 100 20 80 20 91.9 Save
5 1 1 1 1 3 200 24 40 20 69.9 as
5 1 2 1 1 1 0 80 60 20 95 Help";
        let lines = lines(&table.replace(' ', "\t"), Rect::new(1000, 500, 400, 400), 2);
        let found = phrases(&lines, "save as");
        assert_eq!(found.iter().map(|it| it.name.as_str()).collect::<Vec<_>>(), ["File Save", "Save as"]);
        assert_eq!((found[1].area, found[1].confidence), (Rect::new(1050, 510, 70, 12), Some(0.69)));
    }
}
