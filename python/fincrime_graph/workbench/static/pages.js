// The page `name` is the default export of pages/<name>.js, which gets the address's parameters as `params`.
// One with an `icon`, which is a path on a grid of 24, is in the menu for those who have its `permission`.
// One that is `unrestricted` is not in the menu of a redacted or limited role.
export const PAGES = {
  review: { title: "Review", icon: "M4 5h16v14H4zM8 12l3 3 5-6" },

  search: { title: "Search", icon: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM21 21l-5-5" },
  entity: { title: "Entity" },

  questions: { title: "Questions", icon: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM9.5 9.5a2.5 2.5 0 1 1 4 2c-1 .7-1.5 1.2-1.5 2.2M12 17v.01" },
  screen: { title: "Screen a name", icon: "M12 3l8 3v6c0 4.5-3.2 7.8-8 9-4.8-1.2-8-4.5-8-9V6z" },
  stream: { title: "Stream", icon: "M12 11a1 1 0 1 0 0 2 1 1 0 0 0 0-2zM8.5 8.5a5 5 0 0 0 0 7M15.5 8.5a5 5 0 0 1 0 7M5.6 5.6a9 9 0 0 0 0 12.8M18.4 5.6a9 9 0 0 1 0 12.8" },

  rulesets: { title: "Rulesets", icon: "M4 7h9M17 7h3M4 17h3M11 17h9M15 5v4M9 15v4" },
  runs: { title: "Runs", icon: "M3 12h4l3-7 4 14 3-7h4" },
  subjects: { title: "Subject requests", unrestricted: true, icon: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c1-4 4-6 8-6s7 2 8 6" },
};
