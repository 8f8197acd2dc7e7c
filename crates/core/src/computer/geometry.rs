//! Places on the desktop, in device pixels from the top left corner of all monitors together.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn new(x: impl Into<i32>, y: impl Into<i32>, width: impl Into<i32>, height: impl Into<i32>) -> Self {
        Self { x: x.into(), y: y.into(), width: width.into(), height: height.into() }
    }

    const fn between(left: i32, top: i32, right: i32, bottom: i32) -> Self {
        Self { x: left, y: top, width: right - left, height: bottom - top }
    }

    const fn right(self) -> i32 {
        self.x + self.width
    }

    const fn bottom(self) -> i32 {
        self.y + self.height
    }

    pub const fn is_empty(self) -> bool {
        self.width <= 0 || self.height <= 0
    }

    pub const fn centre(self) -> Point {
        Point { x: self.x + self.width / 2, y: self.y + self.height / 2 }
    }

    pub fn contains(self, point: Point) -> bool {
        (self.x..self.right()).contains(&point.x) && (self.y..self.bottom()).contains(&point.y)
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let (right, bottom) = (self.right().min(other.right()), self.bottom().min(other.bottom()));
        let shared = Self::between(self.x.max(other.x), self.y.max(other.y), right, bottom);
        (!shared.is_empty()).then_some(shared)
    }

    /// The smallest rectangle that holds both.
    pub(super) fn around(self, other: Self) -> Self {
        let (right, bottom) = (self.right().max(other.right()), self.bottom().max(other.bottom()));
        Self::between(self.x.min(other.x), self.y.min(other.y), right, bottom)
    }

    /// The pieces that `cover` leaves showing.
    pub(super) fn without(self, cover: Self) -> Vec<Self> {
        let Some(hole) = self.overlap(cover) else { return vec![self] };
        let pieces = [
            Self::between(self.x, self.y, self.right(), hole.y),
            Self::between(self.x, hole.y, hole.x, hole.bottom()),
            Self::between(hole.right(), hole.y, self.right(), hole.bottom()),
            Self::between(self.x, hole.bottom(), self.right(), self.bottom()),
        ];
        pieces.into_iter().filter(|piece| !piece.is_empty()).collect()
    }
}

/// Turns a toolkit's coordinates into pixels.
///
/// Toolkits scale theirs, and some count from the window's corner. None says so, so the rule comes from
/// comparing what the toolkit says of its window with where that window is.
#[derive(Debug, Clone, Copy)]
pub struct Scaling {
    reported: Rect,
    actual: Rect,
    factor: f64,
}

impl Scaling {
    /// How far off rounding can put a window's height, in the toolkit's units.
    const SLACK: f64 = 4.0;
    /// Beyond any desktop, and small enough to add without overflow.
    const FAR: f64 = 1e6;

    /// `shapes` are the rectangles that a toolkit may mean by its window. Nothing, if it means none of them.
    pub fn between(reported: Rect, shapes: &[Rect]) -> Option<Self> {
        let fits = shapes.iter().map(|&actual| {
            let factor = f64::from(actual.width) / f64::from(reported.width);
            let misfit = (f64::from(actual.height) / factor - f64::from(reported.height)).abs();
            (Self { reported, actual, factor }, misfit)
        });
        fits.filter(|(scaling, misfit)| (0.9..=4.1).contains(&scaling.factor) && *misfit <= Self::SLACK)
            .min_by(|(_, one), (_, other)| one.total_cmp(other))
            .map(|(scaling, _)| scaling)
    }

    /// How far the window is from where the toolkit says. It tells apart two of one size and title.
    pub fn drift(&self) -> f64 {
        let off = |said: i32, is: i32| f64::from(said) * self.factor - f64::from(is);
        off(self.reported.x, self.actual.x).hypot(off(self.reported.y, self.actual.y))
    }

    pub fn apply(&self, area: Rect) -> Rect {
        let scaled = |length: f64| (length * self.factor).round().clamp(-Self::FAR, Self::FAR) as i32;
        Rect {
            x: self.actual.x + scaled(f64::from(area.x) - f64::from(self.reported.x)),
            y: self.actual.y + scaled(f64::from(area.y) - f64::from(self.reported.y)),
            width: scaled(area.width.into()),
            height: scaled(area.height.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_cover_leaves_is_every_other_point_once() {
        let whole = Rect::new(2, 2, 6, 6);
        for cover in [Rect::new(4, 4, 2, 2), Rect::new(0, 0, 5, 5), Rect::new(8, 0, 2, 9), whole] {
            let pieces = whole.without(cover);
            for point in (0..100).map(|n| Point { x: n % 10, y: n / 10 }) {
                let showing = whole.contains(point) && !cover.contains(point);
                assert_eq!(pieces.iter().filter(|piece| piece.contains(point)).count(), usize::from(showing));
            }
        }
    }

    #[test]
    fn a_toolkits_scale_and_origin_are_found_from_its_window() {
        let shapes = [Rect::new(680, 40, 534, 517), Rect::new(681, 60, 532, 496)];
        let pixels = |window, part| Scaling::between(window, &shapes).map(|scaling| scaling.apply(part));
        let button = Rect::new(680, 136, 172, 68);
        assert_eq!(pixels(shapes[0], button), Some(button));
        assert_eq!(pixels(Rect::new(340, 20, 267, 259), Rect::new(340, 68, 86, 34)), Some(button));
        let from_its_corner = pixels(Rect::new(0, 0, 266, 248), Rect::new(0, 38, 86, 34));
        assert_eq!(from_its_corner, Some(Rect { x: 681, ..button }));
        assert_eq!(pixels(Rect::new(0, 0, 400, 100), button), None);
        assert_eq!(pixels(Rect::new(0, 0, 0, 0), button), None);
    }

    #[test]
    fn absurd_extents_land_off_the_desktop_without_overflow() {
        let window = Rect::new(10, 10, 100, 100);
        let lost = Rect::new(i32::MIN, i32::MAX, i32::MAX, 1);
        assert!(!window.contains(Scaling::between(window, &[window]).unwrap().apply(lost).centre()));
    }
}
