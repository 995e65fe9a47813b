"""Problems for students, and checking their answers and their code."""
