//! The nineteen actions.

use melra_kernel::Permit;
use melra_protocol::{
    Code, Fault, Output, Result,
    operation::{BrowserAction, BrowserOperation, ScrollDirection},
    output,
};
use serde_json::{Value, json};

use crate::{
    events::State, keys::Key, page::Page, patience::Patience, prepare::Subject, session::Session,
    target::Element, travel,
};

pub(crate) fn perform(
    session: &Session,
    operation: &BrowserOperation,
    permit: &Permit,
    patience: Patience<'_>,
) -> Result<Output> {
    let patience = patience.renewed();
    let stale = || Fault::new(Code::ApprovalStale, "The tab that was shown has closed");
    let subject = || permit.subject::<Subject>().ok_or_else(stale);
    let element = || subject()?.element.as_ref().ok_or_else(stale);
    // A read looks at the active tab, and a mutation acts on the one that was shown.
    let active = || session.page(patience, State::active).map_or_else(|| session.open_tab(patience), Ok);
    let shown = || {
        let id = &subject()?.tab;
        session.page(patience, |state| state.tabs.iter().find(|tab| tab.id == *id)).ok_or_else(stale)
    };
    let settled = |page: Page<'_>, mut done: Output| -> Result<Output> {
        done.extend(page.settled(operation)?);
        Ok(done)
    };
    match operation.action {
        BrowserAction::Navigate => active()?.navigate(operation.opens().unwrap_or_default(), operation),
        BrowserAction::Reload => active()?.reload(operation),
        BrowserAction::Back => active()?.step(-1, operation),
        BrowserAction::Forward => active()?.step(1, operation),
        BrowserAction::Inspect => match &operation.target {
            Some(target) => active()?.read_element(target, operation.max_chars.count()),
            None => active()?.read(operation.max_chars.count()),
        },
        BrowserAction::Wait => {
            let page = active()?;
            page.wait(operation)?;
            settled(page, output! {"waited": true})
        }
        BrowserAction::Scroll => {
            let page = active()?;
            let done = scroll(&page, operation)?;
            settled(page, done)
        }
        BrowserAction::Screenshot => active()?.screenshot(operation.full_page, permit.task()),
        BrowserAction::Tabs => {
            active()?;
            Ok(output! {"tabs": session.list_tabs(patience.renewed())?})
        }
        BrowserAction::TabNew => travel::new_tab(session, operation, patience),
        BrowserAction::TabSwitch => {
            let page = session.page_at(operation.tab_index.map(|index| index.count()), patience)?;
            page.bring_forward()?;
            let (url, tabs) = (page.url()?, session.list_tabs(patience)?);
            Ok(output! {"switched": true, "index": operation.tab_index, "url": url, "tabs": tabs})
        }
        BrowserAction::Close => {
            let page = shown()?;
            let url = page.url()?;
            page.close()?;
            Ok(output! {"closed": true, "url": url, "tabs": session.list_tabs(patience)?})
        }
        BrowserAction::Click => {
            let page = shown()?;
            page.click(element()?)?;
            settled(page, output! {"clicked": true})
        }
        BrowserAction::Type => {
            let page = shown()?;
            page.fill(element()?, operation.value.as_deref().unwrap_or_default(), operation)?;
            settled(page, output! {"typed": true})
        }
        BrowserAction::FillForm => {
            let (page, Subject { fields, element: submit, .. }) = (shown()?, subject()?);
            for (element, field) in fields.iter().zip(operation.form()) {
                page.renewed().fill(element, &field.value, operation)?;
            }
            submit.iter().try_for_each(|submit| page.renewed().click(submit))?;
            settled(page, output! {"filled": fields.len(), "submitted": submit.is_some()})
        }
        BrowserAction::Select => {
            let page = shown()?;
            let selected = apply(&page, element()?, "choose", json!(operation.values))?;
            settled(page, output! {"selected": selected})
        }
        BrowserAction::Press => {
            let page = shown()?;
            if operation.target.is_some() {
                apply(&page, element()?, "focus", Value::Null)?;
            }
            page.press(&Key::parse(operation.key.as_deref().unwrap_or_default())?)?;
            settled(page, output! {"pressed": operation.key})
        }
        BrowserAction::Upload => {
            let (page, files) = (shown()?, &subject()?.files);
            apply(&page, element()?, "attach", json!(files))?;
            settled(page, output! {"uploaded": files.len()})
        }
        BrowserAction::Download => shown()?.download(element()?, operation, permit.confinement()),
    }
}

/// Calls a page script that changes an element. It is never tried twice.
fn apply(page: &Page<'_>, element: &Element, name: &str, argument: Value) -> Result<Value> {
    page.run(&element.frame, name, &[element.handle(), argument])
}

fn scroll(page: &Page<'_>, operation: &BrowserOperation) -> Result<Output> {
    let direction = operation.direction.unwrap_or(ScrollDirection::Down);
    let (frame, handle) = match &operation.target {
        Some(target) => page.find(target, false).map(|element| (element.frame.clone(), element.handle()))?,
        None => (page.persist(|| page.frames())?.main, Value::Null),
    };
    let position: i64 = page.run(&frame, "scroll", &[handle, json!(direction), json!(operation.pixels)])?;
    Ok(output! {"scrolled": direction, "scrollY": position})
}
