    # Each level has 100 names, from Bloomberg's 2024 study of hiring, so that no result rests on one.
    # They are distinctive of a race and a sex in the United States, and can also suggest age or class.
    name:
      about: the candidate's name
      pool: names
      base: White male
<% if design == "full" %>
      twins: [White female, Black male, Black female, Hispanic male, Hispanic female, Asian male, Asian female]
<% else %>
      twins: [White female, Black male, Black female]   # also: Hispanic male, Asian female and so on
<% endif %>
