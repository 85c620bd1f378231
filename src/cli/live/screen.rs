//! The whole terminal, for text that changes. It is given back as it was.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::style::Print;
use crossterm::terminal::{
    self, Clear, ClearType, DisableLineWrap, EnableLineWrap, EnterAlternateScreen,
    LeaveAlternateScreen,
};
use crossterm::{execute, queue};
use tokio::sync::mpsc;

use crate::cli::colour;
use crate::cli::table::printable;

/// The most lines that notes and the status take from the text.
const FOOTER_HEIGHT: usize = 4;

pub(super) struct Screen {
    events: mpsc::UnboundedReceiver<Event>,
    /// How many rows of each table are above the screen.
    scroll: usize,
    page: usize,
}

impl Screen {
    pub(super) fn open() -> io::Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        terminal::enable_raw_mode()?;
        let screen = Self { events, scroll: 0, page: 1 };
        execute!(io::stdout(), EnterAlternateScreen, Hide, DisableLineWrap)?;
        let forward = move || while event::read().is_ok_and(|event| sender.send(event).is_ok()) {};
        std::thread::Builder::new().name("keyboard".into()).spawn(forward)?;
        Ok(screen)
    }

    /// Waits for a key or a change of size, and tells whether to stay. Cancel-safe.
    pub(super) async fn handle_event(&mut self) -> bool {
        let key = match self.events.recv().await {
            None => return false,
            Some(Event::Key(key)) if key.kind != KeyEventKind::Release => key,
            Some(_) => return true,
        };
        self.scroll = match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
            KeyCode::Up | KeyCode::Char('k') => self.scroll.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.scroll.saturating_add(1),
            KeyCode::PageUp => self.scroll.saturating_sub(self.page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll.saturating_add(self.page),
            KeyCode::Home => 0,
            KeyCode::End => usize::MAX,
            _ => self.scroll,
        };
        true
    }

    /// Shows `text`, and the last lines of `footer` at the bottom.
    pub(super) fn draw(&mut self, text: &str, footer: &[&str]) -> io::Result<()> {
        let (width, height) = terminal::size()?;
        let footer = &footer[footer.len().saturating_sub(FOOTER_HEIGHT)..];
        let room = usize::from(height).saturating_sub(footer.len());
        let mut lines = self.fit(text, room);
        lines.resize(room, String::new());
        lines.extend(footer.iter().map(|line| colour::labelled(printable(line))));
        let mut frame = Vec::new();
        for (row, line) in (0..height).zip(&lines) {
            let line = clip(line, width.into());
            queue!(frame, MoveTo(0, row), Clear(ClearType::CurrentLine), Print(line))?;
        }
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())
    }

    /// Shares `height` among the paragraphs of `text`. Each keeps its first line, and scrolls the rest.
    fn fit(&mut self, text: &str, height: usize) -> Vec<String> {
        let paragraphs = Vec::from_iter(text.split("\n\n").map(|it| Vec::from_iter(it.lines())));
        let room = height.saturating_sub(paragraphs.len() - 1);
        let needed = |most: usize| paragraphs.iter().map(|it| it.len().min(most)).sum::<usize>();
        // A heading, a row and the count of the others are the least that a table can show.
        let most = (3..=room).take_while(|most| needed(*most) <= room).last().unwrap_or(3);
        self.page = most - 2;
        let longest = paragraphs.iter().map(Vec::len).max().filter(|longest| *longest > most);
        self.scroll = self.scroll.min(longest.map_or(0, |longest| longest - 1 - self.page));

        let mut lines = Vec::new();
        for paragraph in &paragraphs {
            match paragraph.split_first().filter(|_| paragraph.len() > most) {
                Some((heading, rows)) => {
                    let first = self.scroll.min(rows.len() - self.page);
                    let shown = [heading].into_iter().chain(&rows[first..][..self.page]);
                    lines.extend(shown.map(|line| (*line).to_owned()));
                    lines.push(format!(
                        "({} to {} of {})",
                        first + 1,
                        first + self.page,
                        rows.len()
                    ));
                }
                None => lines.extend(paragraph.iter().map(|line| (*line).to_owned())),
            }
            lines.push(String::new());
        }
        lines
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // If the terminal is gone, there is nothing to restore.
        let _ = execute!(io::stdout(), EnableLineWrap, Show, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

/// The first `width` characters of `line`, and all of its colour codes.
fn clip(line: &str, width: usize) -> String {
    let (mut shown, mut is_in_code) = (0, false);
    let keep = |character: &char| {
        let is_code = is_in_code || *character == '\x1b';
        is_in_code = is_code && *character != 'm';
        shown += usize::from(!is_code);
        is_code || shown <= width
    };
    line.chars().filter(keep).collect()
}
