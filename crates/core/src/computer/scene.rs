//! The desktop at one moment: which window may be given input, and what no picture may show.

use melra_protocol::{Code, Fault, Result, operation::CoordinateSpace};
use serde::Serialize;

use super::{Point, Rect};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Role {
    /// An ordinary window of some other program.
    Program,
    Menu,
    /// A panel, a tray or the backdrop, or any window of the program that draws a panel or a tray.
    Shell,
    Notification,
    /// A tooltip, or something else that floats above the windows.
    Overlay,
    /// MELRA's approval window.
    Prompt,
    /// Any other window of MELRA's.
    Ours,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Window {
    pub id: u32,
    /// The same for all the windows of one program.
    pub owner: u32,
    pub pid: Option<u32>,
    pub role: Role,
    pub application: String,
    pub title: String,
    /// With its title bar, and without its shadow.
    pub outline: Rect,
    /// With and without all that surrounds its content.
    pub shapes: [Rect; 2],
}

#[derive(Debug, Clone)]
pub struct Scene {
    /// All the monitors together.
    pub desktop: Rect,
    pub monitors: Vec<Rect>,
    /// Those that show, topmost first.
    pub windows: Vec<Window>,
    pub focus: Option<u32>,
}

impl Scene {
    pub fn window(&self, id: Option<u32>) -> Option<&Window> {
        self.windows.iter().find(|window| Some(window.id) == id)
    }

    /// The program's window that has the focus; or, while ours or a panel has that, the topmost.
    pub fn front(&self) -> Result<&Window> {
        let mut likeliest_first = self.window(self.focus).into_iter().chain(&self.windows);
        likeliest_first
            .find(|window| window.role == Role::Program)
            .ok_or_else(|| Fault::new(Code::ComputerWindowNotFound, "No program has a window open"))
    }

    pub fn has_menu_of(&self, program: &Window) -> bool {
        self.windows.iter().any(|window| window.role == Role::Menu && window.owner == program.owner)
    }

    /// The pixel that a request's coordinates name.
    pub fn point(&self, space: CoordinateSpace, x: f64, y: f64) -> Result<Point> {
        let (x, y) = match space {
            CoordinateSpace::Pixel => (x, y),
            CoordinateSpace::Normalized if x > 1.0 || y > 1.0 => {
                let cause = format!("{x},{y} is not between 0 and 1");
                return Err(Fault::new(Code::ComputerNormalizedCoordinatesOutOfRange, cause));
            }
            CoordinateSpace::Normalized => {
                (x * f64::from(self.desktop.width - 1), y * f64::from(self.desktop.height - 1))
            }
        };
        let point = Point { x: x.round() as i32, y: y.round() as i32 };
        if self.monitors.iter().any(|monitor| monitor.contains(point)) {
            Ok(point)
        } else {
            let cause = format!("No monitor shows pixel {},{}", point.x, point.y);
            Err(Fault::new(Code::ComputerPointOffScreen, cause))
        }
    }

    /// The window that gets a click here once the prompt and all that floats have gone.
    pub fn receiver(&self, point: Point) -> Result<&Window> {
        let stays =
            |window: &&Window| !matches!(window.role, Role::Prompt | Role::Notification | Role::Overlay);
        match self.windows.iter().filter(stays).find(|window| window.outline.contains(point)) {
            Some(window) if window.role == Role::Program => Ok(window),
            // The tray's menu may be drawn by any program, so only the front window's own is safe.
            Some(menu) if menu.role == Role::Menu && self.front().is_ok_and(|it| it.owner == menu.owner) => {
                Ok(menu)
            }
            Some(_) => Err(Fault::new(Code::ComputerWindowProtected, "No program's window is on top there")),
            None => Err(Fault::new(Code::ComputerWindowNotFound, "There is no window at that point")),
        }
    }

    /// All that shows of our windows, and notifications, since ours repeat the prompt's title.
    pub fn private_areas(&self) -> Vec<Rect> {
        let mut areas = Vec::new();
        for window in self.windows.iter().rev() {
            if window.role == Role::Ours {
                areas.push(window.outline);
            } else if window.role == Role::Program {
                areas = areas.into_iter().flat_map(|area: Rect| area.without(window.outline)).collect();
            }
        }
        // What lies over these may be translucent, so it is no reason to spare any part of them.
        let whole = self.windows.iter().filter(|it| matches!(it.role, Role::Prompt | Role::Notification));
        areas.extend(whole.map(|window| window.outline));
        areas
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A wide monitor beside a shorter one. Each window is a role, an owner and the columns that it spans.
    fn scene(topmost_first: &[(Role, u32, i32, i32)], focus: u32) -> Scene {
        let windows = (0..).zip(topmost_first).map(|(id, &(role, owner, left, right))| {
            let outline = Rect::new(left, 0, right - left, 100);
            let (application, title) = (String::new(), String::new());
            Window { id, owner, pid: None, role, application, title, outline, shapes: [outline; 2] }
        });
        Scene {
            desktop: Rect::new(0, 0, 3000, 1200),
            monitors: vec![Rect::new(0, 0, 2000, 1200), Rect::new(2000, 0, 1000, 800)],
            windows: windows.collect(),
            focus: Some(focus),
        }
    }

    #[test]
    fn coordinates_span_all_monitors_and_must_land_on_one() {
        use CoordinateSpace::{Normalized, Pixel};
        for (space, x, y, expected) in [
            (Normalized, 0.0, 1.0, Ok((0, 1199))),
            (Normalized, 1.0, 0.5, Ok((2999, 600))),
            (Normalized, 1.0, 1.0, Err(Code::ComputerPointOffScreen)),
            (Normalized, 0.5, 1.01, Err(Code::ComputerNormalizedCoordinatesOutOfRange)),
            (Pixel, 2500.4, 798.6, Ok((2500, 799))),
            (Pixel, 2500.0, 800.0, Err(Code::ComputerPointOffScreen)),
            (Pixel, 3000.0, 0.0, Err(Code::ComputerPointOffScreen)),
        ] {
            let found = scene(&[], 0).point(space, x, y);
            assert_eq!(found.map(|at| (at.x, at.y)).map_err(|fault| fault.code), expected, "{x},{y}");
        }
    }

    #[test]
    fn the_front_window_is_the_focused_program_or_else_the_topmost() {
        let windows = [(Role::Prompt, 1, 0, 9), (Role::Program, 2, 0, 9), (Role::Program, 3, 0, 9)];
        assert_eq!([0, 1, 2].map(|focus| scene(&windows, focus).front().unwrap().id), [1, 1, 2]);
        assert!(scene(&windows[..1], 0).front().is_err());
    }

    #[test]
    fn only_a_program_or_the_front_windows_menu_receives_a_click() {
        let scene = scene(
            &[
                (Role::Prompt, 1, 0, 10),
                (Role::Ours, 1, 10, 20),
                (Role::Shell, 2, 20, 30),
                (Role::Menu, 3, 30, 40),
                (Role::Menu, 4, 40, 50),
                (Role::Program, 4, 0, 60),
            ],
            0,
        );
        let at = |x| scene.receiver(Point { x, y: 0 }).map(|window| window.id).map_err(|fault| fault.code);
        assert_eq!([5, 45, 55].map(at), [Ok(5), Ok(4), Ok(5)]);
        assert_eq!([15, 25, 35].map(at), [Err(Code::ComputerWindowProtected); 3]);
        assert_eq!(at(65), Err(Code::ComputerWindowNotFound));
    }

    #[test]
    fn a_program_over_the_console_shows_but_none_of_the_prompt_does() {
        let windows = [
            (Role::Program, 2, 10, 40),
            (Role::Prompt, 1, 30, 50),
            (Role::Ours, 1, 0, 20),
            (Role::Program, 3, 0, 60),
        ];
        let areas = scene(&windows, 0).private_areas();
        let hidden = |x| areas.iter().any(|area| area.contains(Point { x, y: 0 }));
        assert_eq!([5, 15, 25, 35, 45, 55].map(hidden), [true, false, false, true, true, false]);
    }
}
