//! Markdown tables, printed a row at a time.

/// A table whose heading is printed with its first row, so that an empty one prints nothing.
pub struct Table {
    heading: Option<&'static [&'static str]>,
}

impl Table {
    pub fn new(heading: &'static [&'static str]) -> Table {
        Table { heading: Some(heading) }
    }

    pub fn row(&mut self, cells: &[String]) {
        if let Some(heading) = self.heading.take() {
            println!("\n| {} |\n|---{}|", heading.join(" | "), "|--:".repeat(heading.len() - 1));
        }
        println!("| {} |", cells.join(" | "));
    }
}

pub fn figure(value: impl Into<Option<f64>>) -> String {
    value.into().map_or("–".into(), |value| format!("{value:.1}"))
}

/// A value beside the most that it is meant to be, if there is such a goal.
pub fn against_goal(value: Option<f64>, goal: Option<f64>) -> String {
    match (value, goal) {
        (None, _) => "–".into(),
        (Some(value), None) => format!("{value:.2}"),
        (Some(value), Some(goal)) => {
            format!("{value:.2} (goal {goal}: {})", if value <= goal { "met" } else { "missed" })
        }
    }
}
