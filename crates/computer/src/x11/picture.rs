//! Pictures of the screen. [`Picture::take`] is the only way to one, and it paints over our own windows.

use std::{io::Cursor, ops::Range};

use melra_core::computer::{Point, Rect};
use melra_protocol::{Code, Fault, Result};
use x11rb::protocol::xproto::{ConnectionExt, ImageFormat};
use xcap::image::{self, RgbaImage, imageops};

use super::{
    display::{Display, Monitor, ask},
    failed,
};
use crate::gate;

type Colour = [u8; 4];

const BLACK: Colour = [0, 0, 0, 255];
const WHITE: Colour = [255; 4];
const VEIL: Colour = [96, 96, 96, 255];
const MARK: Colour = [255, 0, 96, 255];
/// Tries at a picture during which no private window moved.
const TRIES: usize = 5;

pub(super) struct Picture {
    pub area: Rect,
    /// Row by row.
    pixels: Vec<Colour>,
}

pub(super) struct Png {
    pub bytes: Vec<u8>,
    pub width: u32,
    pub height: u32,
}

impl Picture {
    /// The part of `wanted` that is on the desktop.
    pub fn take(display: &Display, wanted: Rect) -> Result<Self> {
        let _stillness = gate::await_stillness();
        for _ in 0..TRIES {
            let before = display.scene()?;
            let area = wanted
                .overlap(before.desktop)
                .ok_or_else(|| Fault::new(Code::ComputerPointOffScreen, "No monitor shows the window"))?;
            let mut picture = Self { area, pixels: vec![BLACK; area.width as usize * area.height as usize] };
            let monitors = display.monitors()?;
            for monitor in monitors.iter().filter(|monitor| monitor.area.overlap(area).is_some()) {
                picture.paste(&Self::capture(display, monitor, &monitors)?);
            }
            // The gate holds back the app, but the person can still move or uncover a window.
            let private = before.private_areas();
            if private == display.scene()?.private_areas() {
                private.into_iter().for_each(|area| picture.fill(area, VEIL));
                return Ok(picture);
            }
        }
        Err(failed("capture", "The windows keep moving"))
    }

    fn capture(display: &Display, monitor: &Monitor, all: &[Monitor]) -> Result<Self> {
        let area = monitor.area;
        let is_its_own = |output: u32| {
            monitor.outputs.contains(&output)
                && all.iter().filter(|it| it.outputs.contains(&output)).count() == 1
        };
        let known = xcap::Monitor::all().map_err(|error| failed("capture", error))?;
        let pixels: Vec<Colour> = if let Some(known) = known.iter().find(|it| it.id().is_ok_and(is_its_own)) {
            known
                .capture_image()
                .map_err(|error| failed("capture", error))?
                .as_raw()
                .as_chunks::<4>()
                .0
                .to_vec()
        } else {
            // xcap knows a monitor by its output, and one that is part of a split screen has none to itself.
            let (x, y, width, height) = (area.x as i16, area.y as i16, area.width as u16, area.height as u16);
            let found =
                ask(display.server.get_image(ImageFormat::Z_PIXMAP, display.root, x, y, width, height, !0))?;
            found
                .data
                .as_chunks::<4>()
                .0
                .iter()
                .map(|&[blue, green, red, _]| [red, green, blue, 255])
                .collect()
        };
        if pixels.len() == area.width as usize * area.height as usize {
            Ok(Self { area, pixels })
        } else {
            Err(failed("capture", "The monitor's picture does not have its size"))
        }
    }

    /// Where each row of `part`, which lies within the picture, is among the pixels.
    fn rows(area: Rect, part: Rect) -> impl Iterator<Item = Range<usize>> {
        (part.y..part.y + part.height).map(move |y| {
            let start = (y - area.y) as usize * area.width as usize + (part.x - area.x) as usize;
            start..start + part.width as usize
        })
    }

    fn paste(&mut self, other: &Self) {
        let Some(shared) = self.area.overlap(other.area) else { return };
        for (to, from) in Self::rows(self.area, shared).zip(Self::rows(other.area, shared)) {
            self.pixels[to].copy_from_slice(&other.pixels[from]);
        }
    }

    fn fill(&mut self, part: Rect, colour: Colour) {
        let Some(part) = self.area.overlap(part) else { return };
        Self::rows(self.area, part).for_each(|row| self.pixels[row].fill(colour));
    }

    /// Draws cross hairs, which show on any background and leave the point itself clear.
    pub fn mark(&mut self, at: Point) {
        let unit = (self.area.width.max(self.area.height) / 300).max(2);
        for (colour, edge) in [(WHITE, unit / 2), (MARK, 0)] {
            for (x, y, width, height) in [(-14, -1, 10, 2), (4, -1, 10, 2), (-1, -14, 2, 10), (-1, 4, 2, 10)]
            {
                let (x, y) = (at.x + x * unit - edge, at.y + y * unit - edge);
                self.fill(Rect::new(x, y, width * unit + 2 * edge, height * unit + 2 * edge), colour);
            }
        }
    }

    /// Shrunk by a whole factor, if that is needed to keep both sides within `longest`.
    pub fn png(self, longest: u32) -> Result<Png> {
        let (width, height) = (self.area.width.unsigned_abs(), self.area.height.unsigned_abs());
        let whole = RgbaImage::from_raw(width, height, self.pixels.into_flattened())
            .ok_or_else(|| failed("capture", "The picture does not have its size"))?;
        let fitted = match width.max(height).div_ceil(longest) {
            1 => whole,
            factor => imageops::thumbnail(&whole, width.div_ceil(factor), height.div_ceil(factor)),
        };
        let mut file = Cursor::new(Vec::new());
        fitted.write_to(&mut file, image::ImageFormat::Png).map_err(|error| failed("capture", error))?;
        Ok(Png { bytes: file.into_inner(), width: fitted.width(), height: fitted.height() })
    }

    /// In grey, enlarged `zoom` times, as a PGM file.
    pub fn pgm(&self, zoom: i32) -> Vec<u8> {
        let mut file =
            format!("P5 {} {} 255\n", self.area.width * zoom, self.area.height * zoom).into_bytes();
        let grey = |&[red, green, blue, _]: &Colour| {
            ((2 * u16::from(red) + 5 * u16::from(green) + u16::from(blue)) / 8) as u8
        };
        for row in self.pixels.chunks(self.area.width as usize) {
            let row: Vec<u8> =
                row.iter().flat_map(|pixel| std::iter::repeat_n(grey(pixel), zoom as usize)).collect();
            (0..zoom).for_each(|_| file.extend_from_slice(&row));
        }
        file
    }
}
