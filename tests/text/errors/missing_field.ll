!0 = !DIFile(filename: "a.c") ; error: expected the field `directory`
