//! `edit`, through the real door. The property tests of its byte handling are beside its code.

use std::fs;

use serde_json::json;

use crate::support::*;

fn edit(old: &str, new: &str) -> serde_json::Value {
    file("edit", "f", json!({"edits": [{"oldText": old, "newText": new}]}))
}

#[test]
fn an_edit_changes_no_other_byte() {
    let world = World::trusting(json!({}));
    let mut client = world.client();
    for (before, old, new, after) in [
        (&b"a\r\nb\r\n"[..], "a", "x", &b"x\r\nb\r\n"[..]),
        (b"a\n\x99\n", "a", "x", b"x\n\x99\n"),
        (b"\xef\xbb\xbfa\n", "a", "x", b"\xef\xbb\xbfx\n"),
        (b"a\r\nb\r\n", "a\nb", "x\ny", b"x\r\ny\r\n"),
        (b"\xff\xfea\0\r\0\n\0b\0", "a\nb", "x\ny", b"\xff\xfex\0\r\0\n\0y\0"),
    ] {
        world.put("f", before);
        client.output(edit(old, new));
        assert_eq!(fs::read(world.path("f")).unwrap(), after);
    }
}

#[test]
fn text_that_matches_twice_is_refused_with_both_lines_and_edits_apply_all_or_none() {
    let world = World::trusting(json!({}));
    let mut client = world.client();
    world.put("f", "x\nfirst\nx\n");
    let edits = |all| {
        file(
            "edit",
            "f",
            json!({"edits": [{"oldText": "first", "newText": "1"}, {"oldText": "x", "newText": "y", "replaceAll": all}]}),
        )
    };
    let refused = client.effect(edits(false));
    assert_ended(&refused, "failed", "file_edit_ambiguous");
    assert_has(&refused["task"]["errorDetail"], "lines 1, 3");
    assert_eq!(world.text("f"), "x\nfirst\nx\n");
    assert_eq!(client.output(edits(true))["replacements"], 3);
    assert_eq!(world.text("f"), "y\n1\ny\n");
}

#[test]
fn edits_of_one_file_that_arrive_together_all_land() {
    let world =
        World::new().under(json!({"allowances": [{"id": "all", "allow": {"type": "files", "under": "."}}]}));
    let mut client = world.client();
    world.put("f", "abcdefgh");
    let shout = |letter: char| json!({"path": "f", "edits": [{"oldText": letter, "newText": letter.to_ascii_uppercase()}]});
    let calls: Vec<_> = ('a'..='h').map(|letter| client.begin("edit_file", shout(letter))).collect();
    calls.iter().for_each(|call| assert_eq!(client.finish(call).unwrap()["status"], "verified_success"));
    assert_eq!(world.text("f"), "ABCDEFGH");
}
