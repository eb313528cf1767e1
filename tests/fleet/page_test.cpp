// The web page in a real browser, against three real members.
#include <fmt/core.h>

#include <memory>

#include "harness/browser.hpp"
#include "serving.hpp"

namespace mesh::test {
namespace {

const std::string markup = "<img src=x onerror=alert(1)>";
/// WebDriver's code for the key.
const std::string enter = "\uE007";

/// A selector for something in the card with that title.
std::string in(const std::string& card, const std::string& selector = {}) {
  return fmt::format("section[aria-label=\"{}\"] {}", card, selector);
}

struct Looking : ServiceStory {
  void load(const Site& site) {
    browser.open(site.address);
    browser.await_text(".pulse", "live");
    // The page listened first, so its frame is drawn before this one's turn.
    browser.run(R"(
      window.sameDocument = true;
      addEventListener("hashchange", ({newURL}) => requestAnimationFrame(() => {
        window.drawnAddress = newURL;
      }));)");
  }

  void visit(const std::string& place) {
    browser.run("location.hash = arguments[0]", {place});
    await_screen(place);
  }

  void click_link(const std::string& place) {
    browser.click("a[href='" + place + "']");
    await_screen(place);
  }

  /// The last screen stands for a moment after the address has changed, and may look alike.
  void await_screen(const std::string& place) {
    browser.await("window.drawnAddress === new URL(arguments[0], location).href", {place});
  }

  /// Nothing was thrown or refused, no user's text became an element, and there was no reload.
  void check_sound() {
    CHECK(browser.complaints() == Words{});
    CHECK(browser.count("main img:not(.picture), main script, [onerror]") == 0);
    CHECK(browser.run("return window.sameDocument === true").flag());
  }

  Browser browser;
};

/// The page comes from `mesh web`, by way of a member that does not lead.
struct Watching : Looking {
  Watching() {
    add_three();
    leader = await_leader();
    followers = running_members();
    std::erase(followers, leader);
    web = std::make_unique<Web>(*this, followers[0]);
    load(*web);
  }

  std::string leader;
  Words followers;
  std::unique_ptr<Web> web;
};

TEST_CASE_FIXTURE(Watching, "a hostile name and hostile output stay text on every screen") {
  const std::string script = R"(if [ $MESH_ITEM = 1 ]; then
    printf '</pre><script>alert(2)</script>\n\ndata: []\n'
    printf '\033[2J\342\200\256<svg onload=alert(3)>' >&2; exit 3; fi
  )" + held;
  const std::string id = submit({"--name", markup, "-a", "1-4", "--", "sh", "-c", script});
  const std::string next = submit({"--name", markup, "--after", id, "--", "true"});
  await_starts(3);

  browser.await_count(".member", 3);
  browser.await_count(".member .pips .busy", 3);
  browser.await_text(".member .work", markup);
  browser.await_text(in("Running jobs"), markup);
  check_sound();

  click_link("#/queues");
  browser.await_text(in("Why jobs wait"), markup);
  check_sound();

  click_link("#/jobs");
  browser.await_count("tbody tr", 2);
  CHECK(occurrences(browser.text("tbody"), markup) == 2);
  check_sound();

  click_link("#/jobs/" + id);
  browser.await_text("h1", markup);
  browser.await_text(".failure summary", "exit code 3");
  browser.await_text(".failure pre", "</pre><script>alert(2)</script>\n\ndata: []\n");
  browser.await_text(".failure pre", R"(\x1b[2J\u202e<svg onload=alert(3)>)");
  CHECK(browser.count(".failure pre *") == 0);
  check_sound();

  visit("#/jobs/" + next);
  browser.await_text(".notice", "Why it waits" + job(next)["waiting"].text());
  visit("#/services/" + markup);
  browser.await_text("main .notice", markup);
  check_sound();
}

TEST_CASE_FIXTURE(Watching, "the page follows a job through the loss of the leader") {
  const std::string id = submit({"--name", markup, "-a", "1-9", "--", "sh", "-c", held});
  await_starts(3);
  browser.await_text("#leader", leader);
  browser.await_count(".member .pips .busy", 3);

  kill(leader);
  browser.await_text(".member.lost h3", leader);
  browser.await("document.getElementById('leader').textContent === arguments[0]", {await_leader()});
  browser.await_text(".pulse", "live");
  click_link("#/jobs/" + id);
  browser.await_text(".title .badge", "running");
  open_gate();
  browser.await_text(".title .badge", "done");
  browser.await_text(".tile", "Done9of 9 items");
  CHECK(mentions(browser.text("h1"), markup));

  click_link("#/events");
  browser.await_text("tbody .badge", "lost");
  browser.await_text("tbody .badge", "elected");

  // One member of three elects nobody.
  kill(followers[1]);
  browser.await_text(".warnings", "Not up to date since");
  browser.await_text(".pulse", "stale");
  resume(leader);
  browser.await_text(".pulse", "live");
  browser.await_count("main.stale", 0);
  check_sound();
}

TEST_CASE_FIXTURE(Looking, "a page whose own member is killed says so, and returns with it") {
  add("a", {"--cpus", "1", "--http", "127.0.0.1:" + free_port()});
  for (const char* name : {"b", "c"}) add_member(name);
  await_voters(3);
  load(Site(output({"web"}, "a")));
  browser.await_count(".member", 3);

  kill("a");
  browser.await_text(".warnings", "the server does not answer");
  CHECK(browser.count("main.stale .member") == 3);
  await_leader();
  submit({"--name", "meanwhile", "--", "sh", "-c", held});
  resume("a");
  browser.await_text(in("Running jobs"), "meanwhile");
  browser.await_text(".pulse", "live");
  check_sound();
}

TEST_CASE_FIXTURE(Watching, "a job shows its rate, shares, losses and growing image") {
  const std::string tiles = submit(
      {"-a", "0-159", "--op", "79", "--program", test_program("tiler"), "--image", "out.png"});
  await_lines("waiting", 3);
  visit("#/jobs/" + tiles);
  browser.await("document.querySelector('img.picture')?.naturalWidth === 256");
  browser.await_count(in("Shares", "tbody tr"), 3);
  browser.await_count(".timeline .names a", 3);
  browser.await_count(in("Rate", "path.line"), 1);
  const std::string pixels = R"(
    const canvas = Object.assign(document.createElement("canvas"), {width: 256, height: 256});
    canvas.getContext("2d").drawImage(document.querySelector("img.picture"), 0, 0);
    return canvas.toDataURL();)";
  const std::string early = browser.run(pixels).text();

  kill(followers[1]);
  browser.await("document.querySelector('.timeline .loss')");
  CHECK(mentions(browser.text(".timeline .mark title"), followers[1] + " was lost"));
  open_gate();
  browser.await_text(".title .badge", "done");
  eventually("the image has changed", [&] { return browser.run(pixels).text() != early; });
  check_sound();
}

TEST_CASE_FIXTURE(Watching, "a steal is marked between the two members") {
  for (const std::string& name : followers) output({"cordon", name});
  // Item 30 never ends, and so strands whatever else its member has been lent.
  const std::string script = note_start + "[ $MESH_ITEM != 30 ] || " + wait_at_gate;
  const std::string id = submit({"-a", "1-60", "--", "sh", "-c", script});
  await_starts(30);
  eventually("more is lent than runs", [&] { return job(id)["leased"].number() > 1; });
  output({"uncordon", followers[0]});
  visit("#/jobs/" + id);
  browser.await_text(".timeline .mark title", followers[0] + " took ");
  CHECK(mentions(browser.text(".timeline .mark title"), "from " + leader));
  CHECK(browser.count(".timeline .theft") > 0);
  check_sound();
}

TEST_CASE_FIXTURE(Watching, "services, queues, events and actors each have their screen") {
  deploy_counter();
  const std::string target = home_of("counter") == "b" ? "c" : "b";
  click_link("#/services");
  browser.await_text(in("The scheduler's decisions"), "score");
  output({"move", "counter", "--to", target});
  browser.await_text(in("Recent moves", "td:nth-child(4)"), target);
  browser.await_text(in("Recent moves", ".meter"), " ms");
  click_link("#/services/counter");
  browser.await_text(".tile", "Moves1");
  browser.await_count(in("Where it can run", "tbody tr"), 3);
  browser.await_text(in("Where it can run"), "headroom");

  write("policy.toml",
        "default_queue = 'batch'\n[queues.batch]\norder = 'fair-share'\ndescription = '" + markup +
            "'\n[limits.few]\nqueues = ['batch']\nitems = 1\n");
  output({"policy", "apply", "policy.toml"});
  submit({"--", "sh", "-c", held});
  await_starts(1);
  submit({"--", "true"});
  click_link("#/queues");
  browser.await_text("tbody", markup);
  browser.await_text(in("Why jobs wait"), "limit few");
  browser.await_text(in("Limits"), "1 of 1");
  browser.await_text(in("Fair shares"), "100%");
  check_sound();

  click_link("#/events");
  browser.await_text("tbody .badge", "joined");
  click_link("#/events?about=moves");
  browser.await_count("tbody .badge.good", 1);
  CHECK(browser.text("tbody .badge") == "moved");

  click_link("#/actors");
  browser.await_text(".branch", "dispatcher");
  click_link("#/actors?member=" + followers[1]);
  browser.await_text(".aside", "actors on " + followers[1]);
  const std::int64_t rows = browser.count(".branch");
  browser.click(".branch button");
  browser.await(fmt::format("document.querySelectorAll('.branch').length < {}", rows));
  check_sound();
}

TEST_CASE_FIXTURE(Watching, "lists come in pages, and updates leave the reader's place alone") {
  const std::string first = submit({"--name", "first", "--", "sh", "-c", held});
  for (int more = 0; more < 52; ++more) submit({"--after", first, "--", "true"});
  click_link("#/jobs");
  browser.await_count("tbody tr", 50);
  browser.click(".pager a[href*=before]");
  browser.await_count("tbody tr", 3);
  browser.click(".chips a");
  browser.await_count("tbody tr", 50);

  browser.run(R"(
    window.link = document.querySelector("tbody tr:nth-child(20) a");
    link.focus();
    getSelection().selectAllChildren(link);
    scrollTo(0, 300);)");
  const std::string chosen = browser.run("return link.textContent").text();
  submit({"--name", "latest", "--", "true"});
  browser.await_text("tbody", "latest");
  CHECK(browser.run("return document.activeElement === link").flag());
  CHECK(browser.run("return String(getSelection())").text() == chosen);
  CHECK(browser.run("return scrollY").real() >= 300);

  browser.type("input[name=job]", first + enter);
  browser.await_text("h1", "first");
  click_link("#/fleet");
  browser.type("input[name=match]", "b");
  browser.await_count(".member", 1);
  CHECK(browser.text(".member h3") == "b");
  CHECK(browser.run("return document.activeElement.name").text() == "match");
  check_sound();
}

TEST_CASE_FIXTURE(Watching, "the page hides its token, keeps its theme, and rests while hidden") {
  CHECK_FALSE(mentions(browser.run("return location.href").text(), web->token));
  const std::string ground = "return getComputedStyle(document.body).backgroundColor";
  const std::string before = browser.run(ground).text();
  browser.click("button.theme");
  const std::string after = browser.run(ground).text();
  CHECK(after != before);

  browser.open("about:blank");
  browser.open(web->origin + "/#token=wrong");
  browser.await_text(".entrance", "Refused");
  CHECK(browser.count(".member") == 0);
  CHECK(browser.run(ground).text() == after);
  browser.run(R"(
    const plain = fetch;
    window.signals = [];
    window.fetch = (address, options) => (signals.push(options.signal), plain(address, options));)");
  browser.type("input[name=token]", web->address + enter);
  browser.await_count(".member", 3);

  browser.await("signals.some((one) => !one.aborted)");
  browser.set_hidden(true);
  browser.await("signals.every((one) => one.aborted)");
  submit({"--name", "unseen", "--", "sh", "-c", held});
  browser.set_hidden(false);
  browser.await_text(in("Running jobs"), "unseen");
  CHECK(browser.complaints() == Words{});
}

}  // namespace
}  // namespace mesh::test
