// Drives libedit, through dlopen. The one file that includes it.
#include "shell/line_editor.hpp"

#include <dlfcn.h>
#include <histedit.h>

#include <algorithm>
#include <atomic>
#include <clocale>
#include <csignal>
#include <cstdio>

#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr int history_lines = 1000;
constexpr std::size_t max_choices_shown = 60;
constexpr std::string_view blanks = " \t\r\n";

struct Library {
  decltype(&::el_init) init = nullptr;
  decltype(&::el_end) end = nullptr;
  decltype(&::el_set) set = nullptr;
  decltype(&::el_wset) wide_set = nullptr;
  decltype(&::el_source) source = nullptr;
  decltype(&::el_resize) resize = nullptr;
  decltype(&::el_gets) gets = nullptr;
  decltype(&::el_line) line = nullptr;
  decltype(&::el_insertstr) insert = nullptr;
  decltype(&::history_init) history_init = nullptr;
  decltype(&::history_end) history_end = nullptr;
  decltype(&::history) history = nullptr;
};

/// It stays loaded until the process ends.
Result<Library> load_library() {
  // Debian's name for it, then upstream's.
  void* handle = ::dlopen("libedit.so.2", RTLD_NOW);
  if (handle == nullptr) handle = ::dlopen("libedit.so.0", RTLD_NOW);
  if (handle == nullptr) return failure("libedit is not installed");
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(handle, name));
    return function != nullptr;
  };
  Library edit;
  const bool whole = find(edit.init, "el_init") && find(edit.end, "el_end") &&
                     find(edit.set, "el_set") && find(edit.wide_set, "el_wset") &&
                     find(edit.source, "el_source") && find(edit.resize, "el_resize") &&
                     find(edit.gets, "el_gets") && find(edit.line, "el_line") &&
                     find(edit.insert, "el_insertstr") && find(edit.history_init, "history_init") &&
                     find(edit.history_end, "history_end") && find(edit.history, "history");
  if (!whole) return failure("the installed libedit is too old");
  return edit;
}

std::atomic<int> last_signal{0};

/// While one lives, a signal only breaks the read, so that libedit puts the terminal back. Its own
/// handler would pass the signal on to the whole process group.
class SignalNote {
 public:
  explicit SignalNote(int number) : number_(number) {
    struct sigaction action {};
    action.sa_handler = [](int caught) { last_signal = caught; };
    ::sigaction(number_, &action, &before_);
  }
  SignalNote(const SignalNote&) = delete;
  SignalNote& operator=(const SignalNote&) = delete;
  ~SignalNote() { ::sigaction(number_, &before_, nullptr); }

 private:
  int number_;
  struct sigaction before_ {};
};

std::string common_start(const Words& words) {
  std::string start = words.front();
  for (const std::string& word : words) {
    while (!word.starts_with(start)) start.pop_back();
  }
  return start;
}

class Editor final : public LineEditor {
 public:
  Editor(const Library& edit, std::string history_path, Completer completer)
      : edit_(edit),
        history_path_(std::move(history_path)),
        completer_(std::move(completer)),
        history_(edit.history_init(), edit.history_end),
        line_(edit.init("mesh", stdin, stdout, stderr), edit.end) {
    invariant(history_ && line_, "there is memory for libedit");
    current = this;
    remember(H_SETSIZE, history_lines);
    remember(H_SETUNIQUE, 1);
    remember(H_LOAD, history_path_.c_str());
    edit_.set(line_.get(), EL_EDITOR, "emacs");
    edit_.set(line_.get(), EL_HIST, edit_.history, history_.get());
    edit_.set(line_.get(), EL_PROMPT, &on_prompt);
    // el_set would copy these two strings, and never free the copies.
    edit_.wide_set(line_.get(), EL_ADDFN, L"complete", L"Complete a word", &on_tab);
    edit_.source(line_.get(), nullptr);
    edit_.set(line_.get(), EL_BIND, "^I", "complete", nullptr);
  }

  std::optional<std::string> read(std::string prompt) override {
    prompt_ = std::move(prompt);
    last_signal = 0;
    const SignalNote interrupt(SIGINT);
    const SignalNote termination(SIGTERM);
    edit_.resize(line_.get());
    int count = 0;
    const char* typed = edit_.gets(line_.get(), &count);
    if (typed == nullptr || last_signal == SIGTERM) {
      write("\n");
      return last_signal == SIGINT ? std::optional{std::string{}} : std::nullopt;
    }
    std::string line = joined(words_of(typed), " ");
    if (!line.empty()) {
      remember(H_ENTER, line.c_str());
      remember(H_SAVE, history_path_.c_str());
    }
    return line;
  }

 private:
  static char* on_prompt(EditLine* /*line*/) { return current->prompt_.data(); }
  static unsigned char on_tab(EditLine* /*line*/, int /*key*/) { return current->complete(); }

  static void write(const std::string& text) {
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  }

  /// A history that cannot be read or written is no reason to refuse a shell.
  template <class Argument>
  void remember(int operation, Argument argument) {
    HistEvent event{};
    edit_.history(history_.get(), &event, operation, argument);
  }

  unsigned char complete() {
    const LineInfo* info = edit_.line(line_.get());
    const std::string typed(info->buffer, info->cursor);
    const std::string begun = typed.substr(typed.find_last_of(blanks) + 1);
    Words choices = completer_(words_of(typed.substr(0, typed.size() - begun.size())));
    std::erase_if(choices, [&](const std::string& choice) {
      return !choice.starts_with(begun) || printable(choice) != choice;
    });
    if (choices.empty()) return CC_REFRESH_BEEP;
    const std::string rest =
        common_start(choices).substr(begun.size()) + (choices.size() == 1 ? " " : "");
    if (!rest.empty()) return edit_.insert(line_.get(), rest.c_str()) == 0 ? CC_REFRESH : CC_ERROR;
    if (choices.size() > max_choices_shown) {
      choices.resize(max_choices_shown);
      choices.emplace_back("...");
    }
    write("\n" + joined(choices, "  ") + "\n");
    return CC_REDISPLAY;
  }

  /// For libedit's callbacks.
  static inline Editor* current = nullptr;

  Library edit_;
  std::string history_path_;
  Completer completer_;
  std::string prompt_;
  std::unique_ptr<History, decltype(&::history_end)> history_;
  std::unique_ptr<EditLine, decltype(&::el_end)> line_;
};

}  // namespace

Words words_of(std::string_view line) {
  Words words;
  for (std::size_t at = line.find_first_not_of(blanks); at != std::string_view::npos;) {
    const std::size_t end = line.find_first_of(blanks, at);
    words.emplace_back(line.substr(at, end - at));
    at = line.find_first_not_of(blanks, end);
  }
  return words;
}

Result<std::unique_ptr<LineEditor>> LineEditor::open(std::string history_path,
                                                     Completer completer) {
  const auto edit = load_library();
  if (!edit) return edit.error();
  std::setlocale(LC_CTYPE, "");
  return std::unique_ptr<LineEditor>{
      std::make_unique<Editor>(*edit, std::move(history_path), std::move(completer))};
}

}  // namespace mesh::cli
